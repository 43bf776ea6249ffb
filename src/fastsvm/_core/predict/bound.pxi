"""The error bound, for a batch of rows.

Needs ErrorBound, plain_error and local_error from kernel/bound.pxd, which states the maths.
"""


def plain_errors(double unit, double mass, double usual, const double[::1] coefficients):
    """The plain bound for each target, given the targets' error coefficients."""
    errors = np.empty(coefficients.shape[0])
    cdef double[::1] error = errors
    cdef ErrorBound bound = ErrorBound(unit, mass, usual, 0)
    cdef Py_ssize_t row
    for row in range(coefficients.shape[0]):
        error[row] = plain_error(&bound, coefficients[row])
    return errors


def join_signed_sums(const double[:, ::1] sums, double unit, const double[::1] masses, const double[::1] usual,
                     const double[::1] excess, const double[::1] coefficients, bint is_local):
    """The values and the bounds on their errors, each as (targets, columns).

    A row of `sums` has every column's sum of positive terms, and then those of negative terms.
    `masses`, `usual` and `excess` are by column, and `coefficients` by target.
    """
    cdef Py_ssize_t rows = sums.shape[0]
    cdef Py_ssize_t columns = masses.shape[0]
    values = np.empty((rows, columns))
    errors = np.empty((rows, columns))
    cdef double[:, ::1] value = values
    cdef double[:, ::1] error = errors
    cdef ErrorBound bound
    cdef double positive, negative
    cdef Py_ssize_t row, column
    with nogil:
        for row in range(rows):
            for column in range(columns):
                bound = ErrorBound(unit, masses[column], usual[column], excess[column])
                positive = sums[row, column]
                negative = sums[row, columns + column]
                value[row, column] = positive + negative
                if is_local:
                    error[row, column] = local_error(&bound, coefficients[row], positive - negative)
                else:
                    error[row, column] = plain_error(&bound, coefficients[row])
    return values, errors
