# Every two-class and regression loss, as a function of a residual r = target - sign * f:
#
#     loss(r) = max over lowest <= u <= highest of  u r - epsilon |u| - softness u^2 / 2.
#
#     hinge                        u in [0, 1]        epsilon-insensitive    u in [-1, 1]
#     squared hinge (softness 1/2) u in [0, inf)      its square             u in (-inf, inf)
#
# A row's dual variable is sign * cost * u.

cimport cython
from libc.math cimport fabs

from fastsvm._core.team cimport Team


cdef struct Shape:
    double lowest, highest, epsilon, softness


cdef inline double settle(const Shape* shape, double v, double dead) noexcept nogil:
    """Shrink v towards zero by `dead`, and clip it."""
    return min(max(v - min(max(v, -dead), dead), shape.lowest), shape.highest)


cdef inline double loss_at(const Shape* shape, double r) noexcept nogil:
    cdef double excess = max(max(r, -r if shape.lowest < 0 else r) - shape.epsilon, 0.0)
    return excess * excess if shape.softness else excess


cdef inline double conjugate_at(const Shape* shape, double u) noexcept nogil:
    return shape.epsilon * fabs(u) + shape.softness * u * u / 2


@cython.final
cdef class Hinges:
    cdef object design
    cdef Team team
    cdef Shape shape
    cdef readonly double stiffness
    cdef const Py_ssize_t[::1] rows
    cdef const double[::1] signs, targets, costs
    cdef double[::1] residuals, anchors, duals, changes, pulls
    cdef object pull
    cdef Py_ssize_t[::1] bent, pulling
    cdef unsigned char[::1] in_band
    cdef Py_ssize_t bent_count
    cdef double straight_slope, straight_curvature

    cdef double[::1] multiply(self, w)
    cdef object gathered(self, Py_ssize_t count)
    cdef int piece(self, double v) noexcept nogil
    cdef dict totals(self)
