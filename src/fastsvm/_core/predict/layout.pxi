"""One-vs-one's coefficients where they lie, in LIBSVM's layout, which fastsvm/_model/pairs.py describes.

Needs nothing from its siblings.
"""


cdef struct Layout:
    const double* coefficients  # (classes - 1, support)
    const Py_ssize_t* starts  # (classes + 1,): each class's first support vector
    Py_ssize_t classes, support


cdef inline Py_ssize_t count_pairs(Py_ssize_t classes) noexcept nogil:
    return classes * (classes - 1) // 2


cdef inline Py_ssize_t pair_of(Py_ssize_t first, Py_ssize_t second, Py_ssize_t classes) noexcept nogil:
    """The column of two classes, with first < second."""
    return first * (2 * classes - first - 3) // 2 + second - 1


cdef inline const double* coefficients_against(const Layout* layout, Py_ssize_t own, Py_ssize_t other) noexcept nogil:
    """The row that has the coefficients of the class `own` in its pair with `other`, by support vector."""
    cdef Py_ssize_t row = other - 1 if other > own else other
    return layout.coefficients + row * layout.support
