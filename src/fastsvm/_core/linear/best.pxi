"""The best weights that a solve has passed. Dual coordinate descent, a gentle rounding and a path over C all raise the
objective for a while, so a solve that is cut short goes back to these.

It takes Stopping from stopping.pxi.
"""


@cython.final
@cython.internal
cdef class BestWeights:
    cdef Py_ssize_t size
    cdef double primal  # infinite until some are noted
    cdef Buffer weights

    def __init__(self, Py_ssize_t size):
        self.size = size
        self.primal = INFINITY
        self.weights = Buffer()

    cdef bint tells_rows_apart(self, const double* w) noexcept nogil:
        """Is any weight other than the last, which is the constant's, not zero?"""
        return self.size > 1 and not is_blank(w, self.size - 1)

    cdef int note(self, const double* w, double factor, double primal) except -1 nogil:
        """Keep w times `factor`, which has this objective, if it is the best so far and tells rows apart."""
        cdef double* kept
        cdef Py_ssize_t k
        if primal < self.primal and self.tells_rows_apart(w):
            self.primal = primal
            kept = <double*>self.weights.reserve(self.size * sizeof(double))
            for k in range(self.size):
                kept[k] = factor * w[k]
        return 0

    cdef bint beats_the_end(self, Stopping stopping) noexcept nogil:
        """Has the solve ended short of tol, and at a worse point?"""
        return stopping.ending != CONVERGED and stopping.primal > self.primal

    cdef void restore(self, double* w) noexcept nogil:
        memcpy(w, self.weights.data, self.size * sizeof(double))
