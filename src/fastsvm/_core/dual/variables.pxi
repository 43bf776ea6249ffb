"""Passes over an array of Variable that come once for each problem. With many small problems, numpy's
calls would cost more than the solver does."""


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
    cdef Py_ssize_t k, support = 0, free = 0
    cdef Variable* v
    for k in range(count):
        support += variables[k].value != 0
        free += is_free(&variables[k])
    for k in range(count):
        v = &variables[k]
        v.lower, v.upper = ratio * v.lower, ratio * v.upper
        if 2 * free < support:
            v.value, v.gradient = ratio * v.value, v.linear - ratio * (v.linear - v.gradient)
            v.error = ratio * (v.error + 2.0 ** -51 * (fabs(v.linear) + fabs(v.gradient)))
