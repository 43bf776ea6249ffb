# What the other modules may cimport.

cimport cython
from cpython.pythread cimport PyThread_type_lock
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp

include "runtime/platform.pxd"
include "runtime/simd.pxd"
include "runtime/memory.pxd"
include "runtime/team.pxd"
include "runtime/random.pxd"
include "runtime/rows.pxd"
include "runtime/cholesky.pxd"
include "runtime/pivoting.pxd"


cdef inline double relative_gap(double primal, double dual) noexcept nogil:
    """The duality gap, as every solver reports it."""
    if primal <= dual:
        return 0
    return 1 if primal == INFINITY else (primal - dual) / max(fabs(dual), fabs(primal))


cdef inline double positive_part(double x) noexcept nogil:
    """max(x, 0), without a branch."""
    return (x + fabs(x)) / 2


cdef inline bint is_blank(const double* values, Py_ssize_t count) noexcept nogil:
    """Is the first number zero, and each one the same as the next?"""
    return values[0] == 0 and memcmp(values, values + 1, (count - 1) * sizeof(double)) == 0
