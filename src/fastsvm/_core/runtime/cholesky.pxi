"""A blocked Cholesky solve, whose rank updates run on the float64 tile. Only upper triangles are used.

It takes find_isa from simd.pxi, Buffer from memory.pxi, and Team from team.pxi.
"""

cdef enum:
    PIVOTS = 32  # are eliminated between updates of their panel
    PANEL = 192  # rows. Those below it are updated once for them all, since each update passes over their memory.

cdef double LEAST_PIVOT = 1e-14  # as a share of its diagonal entry


cdef struct Update:  # H += A' diag(weights) A
    const simd_ops* ops
    double* H  # (height, size)
    const double* A  # (depth, size)
    Py_ssize_t size, depth
    Py_ssize_t height  # only so many rows of H are changed
    Py_ssize_t stride  # numbers between rows, in both H and A
    simd_rows columns  # A's, weighted
    double* workspace  # (threads, UPDATE_ROWS + SIMD_RUN, strip lanes)


cdef class Cholesky:
    """Solves positive semi-definite systems, reusing its memory. Only one thread may call it."""

    def __init__(self, str isa, Team team):
        self.isa = isa
        self.ops = find_isa(isa).float64
        self.team = team
        self.columns = Buffer()
        self.workspace = Buffer()
        self.floors = Buffer()

    def solve(self, double[:, ::1] H, const double[::1] b):
        """x with Hx = b. H becomes U, where U'U = H; a pivot that rounding has swallowed is raised."""
        solution = np.array(b)
        cdef double[::1] x = solution
        with nogil:
            self.solve_in_place(&H[0, 0], H.shape[0], &x[0])
        return solution

    def solve_each(self, double[:, ::1] H, B):
        """`solve` for each row of B, with one factorisation."""
        solutions = np.array(B, np.float64, order="C")
        cdef double[:, ::1] x = solutions
        cdef Py_ssize_t row
        with nogil:
            self.solve_in_place(&H[0, 0], H.shape[0], &x[0, 0])
            for row in range(1, x.shape[0]):
                substitute(self.ops, &H[0, 0], H.shape[0], &x[row, 0])
                self.team.poll()
        return solutions

    cdef int solve_in_place(self, double* H, Py_ssize_t size, double* x) except -1 nogil:
        cdef double* least = <double*>self.floors.reserve(size * sizeof(double))
        cdef Py_ssize_t k
        for k in range(size):
            least[k] = max(LEAST_PIVOT * fabs(H[k * size + k]), 1e-300)
        self.factorise(H, size, size, least)
        for k in range(size):
            if H[k * size + k] == 0:  # a dependent row is damped
                H[k * size + k] = sqrt(100 * least[k])
        substitute(self.ops, H, size, x)
        return 0

    cdef int factorise(self, double* H, Py_ssize_t size, Py_ssize_t stride, const double* least) except -1 nogil:
        """H becomes U. Rounding makes a row meaningless if its pivot is not above `least`, so it becomes zero."""
        cdef Py_ssize_t panel, block, top, bottom, first, stop
        for panel in range(pieces(size, PANEL)):
            top = panel * PANEL
            bottom = min(top + PANEL, size)
            for block in range(pieces(bottom - top, PIVOTS)):
                first = top + block * PIVOTS
                stop = min(first + PIVOTS, bottom)
                eliminate(self.ops, H, size, stride, first, stop, least)
                subtract_pivots(self, H, size, stride, first, stop, bottom)
            subtract_pivots(self, H, size, stride, top, bottom, size)
        return 0

    cdef int update(self, double* H, const double* A, const double* weights, Py_ssize_t size, Py_ssize_t depth,
                    Py_ssize_t stride) except -1 nogil:
        """H += A' diag(weights) A."""
        return update_rows(self, H, A, weights, size, depth, stride, size)


cdef int subtract_pivots(Cholesky cholesky, double* H, Py_ssize_t size, Py_ssize_t stride, Py_ssize_t first,
                         Py_ssize_t stop, Py_ssize_t bottom) except -1 nogil:
    """Take the share of U's rows [first, stop) off H's rows [stop, bottom)."""
    cdef double[PANEL] minus_ones
    cdef Py_ssize_t k
    if stop == bottom:
        return 0
    for k in range(stop - first):
        minus_ones[k] = -1
    return update_rows(cholesky, H + stop * stride + stop, H + first * stride + stop, minus_ones, size - stop,
                       stop - first, stride, bottom - stop)


cdef int update_rows(Cholesky cholesky, double* H, const double* A, const double* weights, Py_ssize_t size,
                     Py_ssize_t depth, Py_ssize_t stride, Py_ssize_t height) except -1 nogil:
    """`update`, for H's first rows. The columns of A, weighted, are the tile's sources, and unweighted its targets."""
    cdef Py_ssize_t lanes = cholesky.ops.strip_lanes
    cdef Py_ssize_t padded = round_up(size, lanes)
    cdef Py_ssize_t j, k
    cdef double* zeros = <double*>cholesky.columns.reserve((padded + height * (1 + depth)) * sizeof(double))
    cdef ptrdiff_t* starts = <ptrdiff_t*>(zeros + padded)
    cdef double* values = <double*>(starts + height)
    cdef simd_rows columns = simd_rows(values, zeros, NULL, starts, NULL)
    cdef Update job = Update(cholesky.ops, H, A, size, depth, height, stride, columns, NULL)
    memset(zeros, 0, padded * sizeof(double))
    for j in range(height):
        starts[j] = j * depth
        for k in range(depth):
            values[j * depth + k] = weights[k] * A[k * stride + j]
    job.workspace = <double*>cholesky.workspace.reserve(
        cholesky.team.size * (UPDATE_ROWS + SIMD_RUN) * lanes * sizeof(double))
    return cholesky.team.run(update_strip, &job, pieces(size, lanes), height * depth / 2.0)


cdef void update_strip(void* context, Py_ssize_t item, Py_ssize_t member) noexcept nogil:
    cdef Update* job = <Update*>context
    cdef Py_ssize_t lanes = job.ops.strip_lanes
    cdef Py_ssize_t width = job.ops.panel_lanes
    cdef Py_ssize_t left = (pieces(job.size, lanes) - 1 - item) * lanes  # the tallest strip goes first
    cdef double* out = job.workspace + member * (UPDATE_ROWS + SIMD_RUN) * lanes
    cdef double* values = out + SIMD_RUN * lanes
    cdef simd_strip strip = simd_strip(values, job.columns.halves, NULL, min(lanes, job.size - left))
    cdef simd_kernel kernel = simd_kernel(SIMD_IDENTITY, SIMD_DENSE, 1, 0, job.depth, SIMD_PRODUCT, False)
    cdef Py_ssize_t live = strip.live
    cdef Py_ssize_t height = min(left + live, job.height)
    cdef Py_ssize_t panel, k, run, top, count, lane
    cdef double* into
    if strip.live < lanes:
        memset(values, 0, job.depth * lanes * sizeof(double))
    for panel in range(pieces(strip.live, width)):
        for k in range(job.depth):
            memcpy(values + (panel * job.depth + k) * width, job.A + k * job.stride + left + panel * width,
                   min(width, strip.live - panel * width) * sizeof(double))
    for run in range(pieces(height, SIMD_RUN)):
        top = run * SIMD_RUN
        count = min(<Py_ssize_t>SIMD_RUN, height - top)
        job.ops.tile(&kernel, &job.columns, top, count, &strip, out, lanes)
        for k in range(count):
            into = job.H + (top + k) * job.stride + left
            for lane in range(max(0, top + k - left), live):
                into[lane] += out[k * lanes + lane]


cdef void eliminate(const simd_ops* ops, double* H, Py_ssize_t size, Py_ssize_t stride, Py_ssize_t first,
                    Py_ssize_t stop, const double* least) noexcept nogil:
    """Turn rows [first, stop) into rows of U."""
    cdef double* pivot
    cdef double factor
    cdef Py_ssize_t i, j, k
    for i in range(first, stop):
        pivot = H + i * stride
        factor = 1 / sqrt(pivot[i]) if pivot[i] > least[i] else 0
        for k in range(i, size):
            pivot[k] *= factor
        for j in range(i + 1, stop):
            ops.row_add(pivot + j, -pivot[j], H + j * stride + j, size - j)


cdef void substitute(const simd_ops* ops, const double* U, Py_ssize_t size, double* x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        x[i] /= U[i * size + i]
        ops.row_add(U + i * size + i + 1, -x[i], x + i + 1, size - i - 1)
    for i in range(size - 1, -1, -1):
        x[i] = (x[i] - ops.row_dot(U + i * size + i + 1, x + i + 1, size - i - 1)) / U[i * size + i]
