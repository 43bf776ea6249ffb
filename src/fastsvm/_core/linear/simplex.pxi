"""The multi-class hinge of Crammer and Singer 2001, "On the algorithmic implementation of multiclass
kernel-based vector machines".

With v_c = [c is not the label] + f_c - f_label, a row's loss is the largest p'v over the simplex,
and W = sum of cost x (e_label - p)'. Rounded, p = project(anchor + stiffness v). The *band* is the rows that
share p among several classes.

It takes Design and its products from design.pxi, NormalEquations from normal_equations.pxi, and LossTerm and its
structs from term.pxi.
"""


cdef Py_ssize_t project_row(double* v, Py_ssize_t count) noexcept nogil:
    """Project v onto the simplex: raise a threshold until the excesses over it sum to 1 (Michelot 1986). Returns how
    many entries are left above zero."""
    cdef double top = -INFINITY
    cdef double threshold = -1
    cdef double total
    cdef Py_ssize_t before = count + 1
    cdef Py_ssize_t c, above
    for c in range(count):
        top = max(top, v[c])
    for c in range(count):
        v[c] -= top
    while True:
        total = 0
        above = 0
        for c in range(count):
            total += v[c] * (v[c] > threshold)
            above += v[c] > threshold
        if not 0 < above < before:
            break
        threshold = (total - 1) / above
        before = above
        if above == 1:
            break
    for c in range(count):
        v[c] = max(v[c] - threshold, 0.0)
    return above


@cython.final
cdef class Simplices(LossTerm):
    """Crammer and Singer's loss as a term. Its w is the matrix W of (features + 1, classes), flattened."""

    cdef Design design
    cdef const Py_ssize_t[::1] rows, labels
    cdef const double[::1] costs
    cdef Py_ssize_t count, classes
    cdef double stiffness
    cdef double[:, ::1] P, V, Z, anchors  # (count, classes) each. Z is V's change along the direction.
    cdef double[::1] row  # (2 classes,): scratch
    cdef double[::1] numbers  # (count,): scratch
    cdef Py_ssize_t[::1] listed  # (count,): scratch
    cdef Py_ssize_t[::1] band  # (count,): the first `band_count` are its members
    cdef Py_ssize_t[::1] band_rows  # (count,): their rows of the design
    cdef Py_ssize_t band_count
    cdef Buffer gram, members
    cdef uint64_t random_state

    def __init__(self, Design design, rows, labels, costs, NormalEquations equations, uint64_t seed):
        self.design = design
        self.rows = rows
        self.labels = labels
        self.costs = costs
        self.random_state = seed
        self.count = len(rows)
        self.classes = labels.max() + 1
        self.stiffness = 1
        LossTerm.__init__(self, (design.features + 1) * self.classes, False, True, equations)
        self.P, self.V, self.Z, self.anchors = np.zeros((4, self.count, self.classes))
        self.row = np.empty(2 * self.classes)
        self.numbers = np.empty(self.count)
        self.band, self.band_rows, self.listed = np.empty((3, self.count), np.intp)
        self.gram = Buffer()
        self.members = Buffer()
        np.asarray(self.P)[np.arange(self.count), labels] = 1

    def start_at(self, duals):
        """Set P, which comes flattened."""
        np.asarray(self.P).ravel()[:] = duals

    def proof(self):
        return np.asarray(self.P).ravel().copy()

    cdef int poll(self, Py_ssize_t k) except -1 nogil:
        return self.equations.team.poll() if k % 256 == 0 else 0

    cdef int times(self, const Py_ssize_t* rows, Py_ssize_t count, const double* W, double* out) except -1 nogil:
        cdef DesignProduct job = DesignProduct(self.design.X, rows, W, &self.row[0], count, self.classes, out)
        cdef Py_ssize_t c
        for c in range(self.classes):
            self.row[c] = self.design.X.constant * W[self.design.features * self.classes + c]
        return multiply(&job, self.design.mean_length, self.equations.team)

    cdef int relative(self, const double* W, double margin, double* out) except -1 nogil:
        """Each class's value less the label's, and a margin for the others."""
        cdef Py_ssize_t k, c
        cdef double own
        self.times(&self.rows[0], self.count, W, out)
        for k in range(self.count):
            self.poll(k)
            own = out[self.labels[k]]
            for c in range(self.classes):
                out[c] = margin + (out[c] - own)
            out[self.labels[k]] = 0
            out += self.classes
        return 0

    cdef int set_point(self, const double* w) except -1 nogil:
        return self.relative(w, 1, &self.V[0, 0])

    cdef int set_direction(self, const double* direction) except -1 nogil:
        return self.relative(direction, 0, &self.Z[0, 0])

    cdef int set_anchor(self, double stiffness) except -1 nogil:
        memcpy(&self.anchors[0, 0], &self.P[0, 0], self.count * self.classes * sizeof(double))
        self.stiffness = stiffness
        return 0

    cdef int follow(self, Totals* totals) except -1 nogil:
        cdef Py_ssize_t k, c
        self.band_count = 0
        for k in range(self.count):
            self.poll(k)
            for c in range(self.classes):
                self.P[k, c] = self.anchors[k, c] + self.stiffness * self.V[k, c]
            self.band[self.band_count] = k
            self.band_rows[self.band_count] = self.rows[k]
            self.band_count += project_row(&self.P[k, 0], self.classes) > 1
        return self.prove(totals)

    cdef int prove(self, Totals* totals) except -1 nogil:
        cdef double* duals = &self.row[0]
        cdef double missed, worst
        cdef Py_ssize_t k, c
        memset(&self.pull[0], 0, self.size * sizeof(double))
        totals[0] = Totals(0, 0, 0, 0)
        for k in range(self.count):
            self.poll(k)
            missed = worst = 0
            for c in range(self.classes):
                duals[c] = -self.costs[k] * self.P[k, c] if c != self.labels[k] else 0
                missed -= duals[c]  # 1 - p_label, without cancellation
                worst = max(self.V[k, c], worst)
            duals[self.labels[k]] = missed
            if missed:
                add_outer(&self.design.X, view_row(&self.design.X, self.rows[k]), duals, self.classes, &self.pull[0])
            totals.loss += self.costs[k] * worst
            totals.gain += missed
            totals.support += missed != 0
        return 0

    cdef int differentiate(self, double step, Derivatives* found) except -1 nogil:
        cdef double* p = &self.row[0]
        cdef double* centred = p + self.classes
        cdef Py_ssize_t k, c
        found[0] = Derivatives(0, 0)
        for k in range(self.count):
            self.poll(k)
            for c in range(self.classes):
                p[c] = self.anchors[k, c] + self.stiffness * (self.V[k, c] + step * self.Z[k, c])
            if project_row(p, self.classes) > 1:
                centre_shared(&self.Z[k, 0], p, self.classes, self.stiffness * self.costs[k], centred)
                found.curvature += self.equations.ops.row_dot(centred, &self.Z[k, 0], self.classes)
            found.slope += self.costs[k] * self.equations.ops.row_dot(p, &self.Z[k, 0], self.classes)
        return 0

    cdef int advance(self, double step) except -1 nogil:
        self.equations.ops.row_add(&self.Z[0, 0], step, &self.V[0, 0], self.count * self.classes)
        return 0

    cdef int find_hessian(self, double* H) except -1 nogil:
        """A row that shares p among m classes adds (e_a - e_b)(e_a - e_b)' / m (x) x x' for each two of them."""
        cdef Py_ssize_t width = self.design.features + 1
        cdef Py_ssize_t a, b, k, own, both
        cdef double* gram = <double*>self.gram.reserve(width * width * sizeof(double))
        cdef Py_ssize_t* members = <Py_ssize_t*>self.members.reserve((self.band_count + 1) * sizeof(Py_ssize_t))
        memset(H, 0, self.size * self.size * sizeof(double))
        for a in range(self.classes):
            own = 0
            for k in range(self.band_count):
                members[own] = self.band[k]
                own += self.P[self.band[k], a] > 0
            for b in range(a + 1, self.classes):
                both = 0
                for k in members[:own]:
                    if self.P[k, b] > 0:
                        self.listed[both] = self.rows[k]
                        self.numbers[both] = self.share(k)
                        both += 1
                if both:
                    memset(gram, 0, width * width * sizeof(double))
                    self.equations.add_squares(self.design, &self.listed[0], both, &self.numbers[0], gram)
                    spread_gram(gram, width, a, b, self.classes, H)
        return 0

    cdef double share(self, Py_ssize_t k) noexcept nogil:
        """A row's curvature, over the count of classes that share its p."""
        cdef Py_ssize_t sharing = 0
        cdef Py_ssize_t c
        for c in range(self.classes):
            sharing += self.P[k, c] > 0
        return self.stiffness * self.costs[k] / sharing

    cdef int find_diagonal(self, double* diagonal) except -1 nogil:
        cdef Py_ssize_t at, k, c
        cdef double weight
        memset(diagonal, 0, self.size * sizeof(double))
        for at in range(self.band_count):
            self.poll(at)
            k = self.band[at]
            weight = self.stiffness * self.costs[k] - self.share(k)
            for c in range(self.classes):
                if self.P[k, c] > 0:
                    add_column_squares(&self.design.X, view_row(&self.design.X, self.rows[k]), weight, diagonal + c,
                                       self.classes)
        return 0

    cdef int find_image(self, const double* v, double* image) except -1 nogil:
        cdef Py_ssize_t at, k
        self.times(&self.band_rows[0], self.band_count, v, &self.Z[0, 0])
        for at in range(self.band_count):
            k = self.band[at]
            centre_shared(&self.Z[at, 0], &self.P[k, 0], self.classes, self.stiffness * self.costs[k], &self.Z[at, 0])
        memset(image, 0, self.size * sizeof(double))
        return add_transposed(&self.design.X, &self.band_rows[0], self.band_count, &self.Z[0, 0], self.classes, image,
                              self.equations.team)

    cdef double descend(self, double* W, double goal, double most_passes) except -1 nogil:
        """Dual coordinate descent, a row at a time. One with no gap can wait while its best v leads the next by more
        than any row's gap."""
        cdef const double* norms = self.design.squared_norms()
        cdef Py_ssize_t* active = &self.listed[0]
        cdef Py_ssize_t count = self.count
        cdef Py_ssize_t at, k, kept
        cdef double passes = 0
        cdef double gap, total, worst
        for k in range(count):
            active[k] = k
        while count and passes < most_passes:
            passes = passes + <double>count / self.count + 1e-3
            total = 0
            worst = 0
            kept = 0
            shuffle(active, count, &self.random_state)
            for at in range(count):
                self.poll(at)
                gap = self.visit(active[at], norms[self.rows[active[at]]], W, &self.numbers[at])
                total += self.costs[active[at]] * gap
                worst = max(worst, gap)
            if not total > goal:
                break
            for at in range(count):
                active[kept] = active[at]
                kept += self.numbers[at] <= worst
            count = kept
        return passes

    cdef double visit(self, Py_ssize_t k, double norm, double* W, double* lead) noexcept nogil:
        """Maximise the dual over one row's p (Keerthi et al. 2008). Returns its gap, for a cost of 1."""
        cdef const MatrixView* X = &self.design.X
        cdef RowView view = view_row(X, self.rows[k])
        cdef double* v = &self.row[0]
        cdef double p
        cdef double top = -INFINITY
        cdef double second = -INFINITY
        cdef double mean = 0
        cdef double reach = 1 / max(self.costs[k] * norm, 1e-100)
        cdef Py_ssize_t c
        for c in range(self.classes):
            v[c] = (c != self.labels[k]) + X.constant * W[X.features * self.classes + c]
        add_products(X, view, W, self.classes, v)
        for c in range(self.classes):
            second = max(second, min(top, v[c]))
            top = max(top, v[c])
            mean += self.P[k, c] * v[c]
            v[c] = self.P[k, c] + v[c] * reach
        lead[0] = 0 if top > mean else top - second
        if top > mean:
            project_row(v, self.classes)
            for c in range(self.classes):
                p = v[c]
                v[c] = self.costs[k] * (self.P[k, c] - p)  # the change in the dual variable
                self.P[k, c] = p
            add_outer(X, view, v, self.classes, W)
        return top - mean


cdef inline void centre_shared(const double* z, const double* p, Py_ssize_t classes, double factor,
                               double* out) noexcept nogil:
    """The projection's derivative: the classes that share p, less their mean."""
    cdef double total = 0
    cdef Py_ssize_t sharing = 0
    cdef Py_ssize_t c
    for c in range(classes):
        total += z[c] if p[c] > 0 else 0
        sharing += p[c] > 0
    for c in range(classes):
        out[c] = factor * (z[c] - total / sharing) if p[c] > 0 else 0


cdef void spread_gram(const double* gram, Py_ssize_t width, Py_ssize_t a, Py_ssize_t b, Py_ssize_t classes,
                      double* H) noexcept nogil:
    """H += gram (x) (e_a - e_b)(e_a - e_b)', in the upper triangles."""
    cdef Py_ssize_t size = width * classes
    cdef Py_ssize_t i, j
    cdef double* block
    for i in range(width):
        for j in range(i, width):
            block = H + (i * size + j) * classes
            block[a * size + a] += gram[i * width + j]
            block[b * size + b] += gram[i * width + j]
            block[a * size + b] -= gram[i * width + j]
            block[b * size + a] -= gram[i * width + j]
