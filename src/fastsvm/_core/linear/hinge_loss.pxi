"""Every two-class and regression loss, as a function of a residual r = target - sign * f:

    loss(r) = max over lowest <= u <= highest of  u r - epsilon |u| - softness u^2 / 2.

    hinge                        u in [0, 1]        epsilon-insensitive    u in [-1, 1]
    squared hinge (softness 1/2) u in [0, inf)      its square             u in (-inf, inf)

A row's dual variable is sign * cost * u. This file needs no sibling.
"""


cdef struct HingeLoss:
    double lowest, highest, epsilon, softness


cdef inline double settle(const HingeLoss* shape, double v, double dead) noexcept nogil:
    """Move v towards zero by `dead`, and clip it."""
    return min(max(v - min(max(v, -dead), dead), shape.lowest), shape.highest)


cdef inline double loss_at(const HingeLoss* shape, double r) noexcept nogil:
    cdef double opposite = -r if shape.lowest < 0 else r  # only a two-sided loss counts it
    cdef double excess = max(max(r, opposite) - shape.epsilon, 0.0)
    return excess * excess if shape.softness else excess


cdef inline double conjugate_at(const HingeLoss* shape, double u) noexcept nogil:
    return shape.epsilon * fabs(u) + shape.softness * u * u / 2
