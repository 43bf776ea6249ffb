"""Passes over an array of Variable that come once for each problem. With many small problems, numpy's
calls would cost more than the solver does."""


def by_row(const Variable[::1] variables):
    """The rows that have a weight, and those weights. A row's two variables are added up."""
    cdef KernelSum terms = KernelSum()
    cdef Py_ssize_t k
    terms.clear(variables.shape[0])
    for k in range(variables.shape[0]):
        terms.add(variables[k].row, variables[k].value)
    cdef Py_ssize_t[::1] rows = (row_array := np.empty(terms.count, np.intp))
    cdef double[::1] weights = (weight_array := np.empty(terms.count))
    for k in range(terms.count):
        rows[k], weights[k] = terms.rows[k], terms.weights[k]
    return row_array, weight_array


def widen(Variable[::1] variables, double ratio):
    """Multiply C by a ratio of 1 or more, keeping the gradient right.

    Variables at a bound tend to stay there, and free ones to keep their values (DeCoste and Wagstaff
    2000, "Alpha seeding for support vector machines"). The majority decides whether the point grows too.
    """
    cdef Py_ssize_t k, support = 0, free = 0
    cdef Variable* v
    for k in range(variables.shape[0]):
        support += variables[k].value != 0
        free += is_free(&variables[k])
    for k in range(variables.shape[0]):
        v = &variables[k]
        v.lower, v.upper = ratio * v.lower, ratio * v.upper
        if 2 * free < support:
            v.value, v.gradient = ratio * v.value, v.linear - ratio * (v.linear - v.gradient)
            v.error = ratio * (v.error + 2.0 ** -51 * (fabs(v.linear) + fabs(v.gradient)))
