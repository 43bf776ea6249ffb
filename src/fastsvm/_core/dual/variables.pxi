"""Passes over an array of Variable that come once for each problem. With many small problems, numpy's
calls would cost more than the solver does.

It takes Variable, first_of and is_free from problem.pxi, and KernelSum from kernel_sum.pxi.
"""


def by_row(variables):
    """The rows that have a weight, and those weights."""
    cdef KernelSum terms = KernelSum()
    terms.take(first_of(variables), len(variables))
    return terms.as_arrays()


cdef void widen(Variable* variables, Py_ssize_t count, double ratio) noexcept nogil:
    """Multiply C by a ratio of 1 or more, keeping the gradient right.

    Variables at a bound tend to stay there, and free ones to keep their values (DeCoste and Wagstaff
    2000, "Alpha seeding for support vector machines"). The majority decides whether the point grows too.
    """
    cdef Py_ssize_t support = 0
    cdef Py_ssize_t free = 0
    cdef Py_ssize_t k
    cdef Variable* v
    for k in range(count):
        support += variables[k].value != 0
        free += is_free(&variables[k])
    for k in range(count):
        v = &variables[k]
        v.lower = ratio * v.lower
        v.upper = ratio * v.upper
        if 2 * free < support:
            v.value = ratio * v.value
            v.gradient = v.linear - ratio * (v.linear - v.gradient)
            v.error = ratio * (v.error + 2.0 ** -51 * (fabs(v.linear) + fabs(v.gradient)))
