cdef struct Quadratic:  # maximise p'b - b'(K + diag(ridge))b / 2 in a box, keeping each group's sum
    const simd_ops* ops  # of K's precision
    const void* (*row)(void* owner, Py_ssize_t variable) except NULL nogil  # of K. It stays valid.
    void* owner
    Py_ssize_t count
    Py_ssize_t split  # the second group's first variable
    bint keeps_sums  # or else there is only the box
    double largest  # on K's diagonal
    const double* lowers  # (count,), as are the rest
    const double* uppers
    const double* ridge  # or NULL
    double* values
    double* gradient


cdef struct Effort:
    double nanoseconds  # by count, never by a clock
    Py_ssize_t steps
    Py_ssize_t basis  # its largest size


@cython.final
cdef class Pivoting(Cholesky):
    cdef Quadratic q
    cdef Buffer memory
    cdef Effort left
    cdef Py_ssize_t steps
    cdef double gain  # in the objective
    cdef bint was_blunted  # rounding in K cut a step short
    cdef double tie  # rho
    cdef double rounding  # a smaller pivot or curvature may be nothing else
    cdef Py_ssize_t size  # of the basis
    cdef Py_ssize_t stride  # of its factor
    cdef Py_ssize_t* basis  # (size,)
    cdef Py_ssize_t members[2]  # in the basis, by group
    cdef double biases[2]  # the gradient that they share
    cdef double* factor  # (size, stride): U, and in the last two columns E
    cdef double* column  # (size,): u
    cdef double* direction  # (size,): d
    cdef double* excess  # (count,): each variable's violation at the last pricing
    cdef double* changes  # (count,): in the values, since then
    cdef Py_ssize_t* moving  # (moving_count,): the variables that may have one
    cdef const void** moving_rows
    cdef Py_ssize_t moving_count

    cdef int run(self, Quadratic q, double goal, Effort allowed) except -1 nogil
    cdef int allocate(self) except -1 nogil
    cdef bint found_basis(self) except -1 nogil
    cdef void project_members(self, Py_ssize_t group) noexcept nogil
    cdef void drop_dependents(self) noexcept nogil
    cdef int settle(self) except -1 nogil
    cdef void find_biases(self) noexcept nogil
    cdef double price(self) noexcept nogil
    cdef int sweep(self, double threshold) except -1 nogil
    cdef int enlist_basis(self) except -1 nogil
    cdef int enlist(self, Py_ssize_t j) except -1 nogil
    cdef void update_gradient(self) noexcept nogil
    cdef bint has_strength(self) noexcept nogil
    cdef int enter(self, Py_ssize_t j, double gradient) except -1 nogil
    cdef double entry(self, Py_ssize_t j, const void* row, Py_ssize_t k) noexcept nogil
    cdef double project(self, Py_ssize_t j, const void* row) noexcept nogil
    cdef void solve_forward(self, double* x) noexcept nogil
    cdef double aim(self, Py_ssize_t group, double* pulls) noexcept nogil
    cdef Py_ssize_t find_blocker(self, double sign, double* step) noexcept nogil
    cdef void follow(self, double step, Py_ssize_t blocker, const double* pulls) noexcept nogil
    cdef void move(self, Py_ssize_t k, double change, bint is_blocked) noexcept nogil
    cdef void append(self, Py_ssize_t j, double pivot) noexcept nogil
    cdef void remove(self, Py_ssize_t place) noexcept nogil


cdef inline double pivot_cost(Py_ssize_t size) noexcept nogil:
    """The nanoseconds of one pivot, on a basis of this size."""
    return 100 + size * (30 + size / 5.0)


cdef inline double factor_cost(double size) noexcept nogil:
    return size * size * (5 + size / 50)
