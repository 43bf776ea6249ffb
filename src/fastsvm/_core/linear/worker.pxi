"""A Dask worker's share of a loss term, with the methods that LossTerm asks of a subclass in Python.

It takes Totals and Derivatives from term.pxi, and Hinges and SideSums from hinges.pxi.
"""


@cython.final
cdef class WorkerHinges(Hinges):
    @property
    def design(self):
        return self.products.design

    def place(self, const double[::1] w):
        with nogil:
            self.set_point(&w[0])

    def anchor(self, double stiffness):
        self.set_anchor(stiffness)

    def evaluate(self):
        cdef Totals totals
        with nogil:
            self.follow(&totals)
        return self.describe(totals)

    def sides(self):
        cdef SideSums sides = self.find_sides()
        return np.array([sides.above, sides.below])

    def certify(self, sides=None):
        """This worker's share of the proof. `sides` are the sums over all the workers."""
        cdef SideSums sums = self.find_sides() if sides is None else SideSums(sides[0], sides[1])
        cdef Totals totals
        with nogil:
            self.prove_level(sums, &totals)
        return self.describe(totals)

    def aim(self, const double[::1] direction):
        with nogil:
            self.set_direction(&direction[0])

    def slope(self, double step):
        cdef Derivatives found
        self.differentiate(step, &found)
        return found.slope, found.curvature

    def move(self, double step):
        self.advance(step)

    def hessian(self):
        matrix = np.empty((self.size, self.size))
        cdef double[:, ::1] H = matrix
        with nogil:
            self.find_hessian(&H[0, 0])
        return matrix

    def hessian_diagonal(self):
        diagonal = np.empty(self.size)
        cdef double[::1] out = diagonal
        with nogil:
            self.find_diagonal(&out[0])
        return diagonal

    def hessian_times(self, const double[::1] v):
        image = np.empty(self.size)
        cdef double[::1] out = image
        with nogil:
            self.find_image(&v[0], &out[0])
        return image

    cdef tuple describe(self, Totals totals):
        return np.array(self.pull), totals.loss, totals.gain, totals.softening, totals.support
