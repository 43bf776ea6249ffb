# The bound on the rounding of a weighted sum of kernel values, sum over x of w(x) K(x, z). The solver and prediction
# both use it. It needs nothing from its siblings.
#
# With unit roundoff u and error coefficients e, a term is off by at most u |w| (e(x) + e(z)). The *mass* is the sum
# of |w|, and the *usual* coefficient c is the mean of e(x), weighted by |w|. So the sum is off by at most
#
#     u mass (c + e(z)).                                                                        (plain)
#
# For a local kernel, a term's error is also multiplied by K(x, z), which lies in [0, 1]. If the positive and the
# negative terms are summed apart, their difference is the *reach*, the sum of |w| K. With the *excess*, the sum of
# |w| max(0, e(x) - c), the sum is then off by at most
#
#     u (reach (c + e(z)) + excess).                                                            (local)

cdef extern from *:
    """
    #define REACH_ROUNDING 1.125
    #define FLUSHED_VALUE 0x1p-59
    """
    const double REACH_ROUNDING  # the reach is itself rounded
    const double FLUSHED_VALUE  # the tile may give 0 for a kernel value below it


cdef struct ErrorBound:  # what the bound knows of the weights
    double unit  # u
    double mass
    double usual  # c
    double excess


cdef inline double plain_error(const ErrorBound* bound, double coefficient) noexcept nogil:
    """The plain bound, at a target with this error coefficient."""
    return bound.unit * (bound.mass * (bound.usual + coefficient))


cdef inline double local_error(const ErrorBound* bound, double coefficient, double reach) noexcept nogil:
    """The local bound, at a target with this error coefficient."""
    cdef double most_reach = min(REACH_ROUNDING * reach, bound.mass)
    return bound.unit * (most_reach * (bound.usual + coefficient) + bound.excess) + FLUSHED_VALUE * bound.mass
