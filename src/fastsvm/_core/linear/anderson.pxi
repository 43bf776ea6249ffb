"""Anderson's extrapolation of coordinate descent (Bertrand and Massias 2021, "Anderson acceleration of coordinate
descent").

Once the signs have settled, a sweep in a fixed order is an affine map. Of the affine combinations of a few iterates,
the one whose same combination of their changes is shortest lies far nearer that map's fixed point.

It takes NormalEquations from normal_equations.pxi.
"""

cdef enum:
    REMEMBERED = 6  # changes


@cython.final
@cython.internal
cdef class Anderson:
    """An iterate is `judged` numbers, whose changes count, and then others that follow from them linearly."""

    cdef Buffer memory
    cdef double* iterates  # (REMEMBERED + 1, length), and then room for the changes
    cdef Py_ssize_t judged, length, count

    def __cinit__(self):
        self.memory = Buffer()

    cdef int clear(self, Py_ssize_t judged, Py_ssize_t length) except -1 nogil:
        self.iterates = <double*>self.memory.reserve(((REMEMBERED + 1) * length + REMEMBERED * judged) * sizeof(double))
        self.judged = judged
        self.length = length
        self.count = 0
        return 0

    cdef double* add_iterate(self) noexcept nogil:
        """Where the next iterate is to be written."""
        self.count += 1
        return self.iterates + (self.count - 1) * self.length

    cdef const double* extrapolate(self, NormalEquations equations) except NULL nogil:
        """The best combination of a full memory, which it empties. It takes the place of the first iterate."""
        cdef double[REMEMBERED * REMEMBERED] products
        cdef double[REMEMBERED] shares
        cdef double* changes = self.iterates + (REMEMBERED + 1) * self.length
        cdef double total = 0
        cdef Py_ssize_t a, b
        for a in range(REMEMBERED):
            memcpy(changes + a * self.judged, self.iterates + (a + 1) * self.length, self.judged * sizeof(double))
            equations.ops.row_add(self.iterates + a * self.length, -1, changes + a * self.judged, self.judged)
            for b in range(a + 1):
                products[b * REMEMBERED + a] = equations.ops.row_dot(changes + a * self.judged,
                                                                     changes + b * self.judged, self.judged)
            shares[a] = 1
        equations.solve_in_place(products, REMEMBERED, shares)
        for a in range(REMEMBERED):
            total += shares[a]
        memset(self.iterates, 0, self.length * sizeof(double))
        for a in range(REMEMBERED):
            equations.ops.row_add(self.iterates + (a + 1) * self.length, shares[a] / total, self.iterates, self.length)
        self.count = 0
        return self.iterates
