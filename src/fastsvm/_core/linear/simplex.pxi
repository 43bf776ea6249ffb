"""The multi-class hinge of Crammer and Singer 2001, "On the algorithmic implementation of multiclass
kernel-based vector machines".

With v_c = [c is not the label] + f_c - f_label, a row's loss is the largest p'v over the simplex,
and W = sum of cost x (e_label - p)'. Rounded, p = project(anchor + stiffness v). The *band* is the rows that
share p among several classes.

It takes Design and its products from design.pxi, NormalEquations from normal_equations.pxi, and all of term.pxi.
"""


cdef Py_ssize_t WIDEST_PACKED = 64  # features and the constant: the tile is quicker on longer rows


cdef Py_ssize_t project_row(double* v, Py_ssize_t count, double* candidates) noexcept nogil:
    """Project v onto the simplex: raise a threshold until the excesses over it sum to 1 (Michelot 1986). Returns how
    many entries are left above zero. `candidates` is scratch, for those that are still above the threshold."""
    cdef double top = -INFINITY
    cdef double threshold = -1
    cdef double total, value
    cdef Py_ssize_t above = 0
    cdef Py_ssize_t c, before
    for c in range(count):
        top = max(top, v[c])
    for c in range(count):
        v[c] -= top
        candidates[above] = v[c]
        above += v[c] > threshold
    while above > 0:
        total = 0
        for value in candidates[:above]:
            total += value
        threshold = (total - 1) / above
        before = above
        above = 0
        for c in range(before):  # without a branch on each
            value = candidates[c]
            candidates[above] = value
            above += value > threshold
        if above == before:
            break
    for c in range(count):
        v[c] = positive_part(v[c] - threshold)
    return above


cdef inline Py_ssize_t list_sharing(const double* p, Py_ssize_t classes, Py_ssize_t* sharing) noexcept nogil:
    """List the classes that share p, and return their count."""
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t c
    for c in range(classes):
        sharing[count] = c
        count += p[c] > 0
    return count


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
    cdef Py_ssize_t[::1] sharing  # (classes,): scratch
    cdef double[::1] numbers  # (count,): scratch
    cdef Py_ssize_t[::1] listed  # (count,): scratch
    cdef Py_ssize_t[::1] band  # (count,): the first `band_count` are its members
    cdef Py_ssize_t[::1] band_rows  # (count,): their rows of the design
    cdef Py_ssize_t band_count
    cdef Py_ssize_t[::1] bent  # (count,): the first `bent_count` pass a kink along the direction
    cdef Py_ssize_t bent_count
    cdef Derivatives straight  # the other rows' share, at step 0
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
        self.sharing = np.empty(self.classes, np.intp)
        self.numbers = np.empty(self.count)
        self.band, self.band_rows, self.bent, self.listed = np.empty((4, self.count), np.intp)
        self.gram = Buffer()
        self.members = Buffer()
        self.forget()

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
        """Prepare a line search from the point of the last `follow`. The rows that pass no kink are summed here."""
        cdef Py_ssize_t k
        self.relative(direction, 0, &self.Z[0, 0])
        self.straight = Derivatives(0, 0)
        self.bent_count = 0
        for k in range(self.count):
            self.poll(k)
            if self.passes_kink(k):
                self.bent[self.bent_count] = k
                self.bent_count += 1
            else:
                self.add_derivatives(k, &self.P[k, 0], &self.straight)
        return 0

    cdef bint passes_kink(self, Py_ssize_t k) noexcept nogil:
        """Do other classes share a row's p at the end of the step? The points where given ones do are a convex set."""
        cdef double* v = &self.row[0]
        cdef Py_ssize_t count = list_sharing(&self.P[k, 0], self.classes, &self.sharing[0])
        cdef Py_ssize_t changed = 0
        cdef Py_ssize_t c
        cdef double total = 0
        self.find_unprojected(k, 1, v)
        for c in range(count):
            total += v[self.sharing[c]]
        cdef double threshold = (total - 1) / count
        for c in range(self.classes):
            changed += (v[c] > threshold) != (self.P[k, c] > 0)
        return changed > 0

    cdef inline void find_unprojected(self, Py_ssize_t k, double step, double* out) noexcept nogil:
        """What a row's p is the projection of, at that step."""
        cdef const double* anchor = &self.anchors[k, 0]
        cdef const double* v = &self.V[k, 0]
        cdef const double* z = &self.Z[k, 0]
        cdef double stiffness = self.stiffness
        cdef Py_ssize_t c
        for c in range(self.classes):
            out[c] = anchor[c] + stiffness * (v[c] + step * z[c])

    cdef void add_derivatives(self, Py_ssize_t k, const double* p, Derivatives* found) noexcept nogil:
        """Add a row's derivatives along the direction, where it has this p."""
        cdef const double* z = &self.Z[k, 0]
        cdef Py_ssize_t* sharing = &self.sharing[0]
        cdef Py_ssize_t count = list_sharing(p, self.classes, sharing)
        cdef Py_ssize_t c
        cdef double slope = 0
        cdef double total = 0
        cdef double squares = 0
        for c in sharing[:count]:
            slope += p[c] * z[c]
            total += z[c]
        for c in sharing[:count]:
            squares += (z[c] - total / count) ** 2
        found.slope += self.costs[k] * slope
        found.curvature += self.stiffness * self.costs[k] * squares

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
            self.band_count += project_row(&self.P[k, 0], self.classes, &self.row[0]) > 1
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
        cdef Py_ssize_t at
        found[0] = Derivatives(self.straight.slope + step * self.straight.curvature, self.straight.curvature)
        for at in range(self.bent_count):
            self.poll(at)
            self.find_unprojected(self.bent[at], step, p)
            project_row(p, self.classes, p + self.classes)
            self.add_derivatives(self.bent[at], p, found)
        return 0

    cdef int advance(self, double step) except -1 nogil:
        self.equations.ops.row_add(&self.Z[0, 0], step, &self.V[0, 0], self.count * self.classes)
        return 0

    cdef int find_hessian(self, double* H) except -1 nogil:
        """A row that shares p among m classes adds (e_a - e_b)(e_a - e_b)' / m (x) x x' for each two of them."""
        memset(H, 0, self.size * self.size * sizeof(double))
        if self.design.features < WIDEST_PACKED:
            return self.add_by_row(H)
        return self.add_by_pair(H)

    cdef int add_by_row(self, double* H) except -1 nogil:
        """For short rows: find each one's x x' once, as a packed triangle, and add that to its pairs' sums."""
        cdef Py_ssize_t width = self.design.features + 1
        cdef Py_ssize_t length = width * (width + 1) // 2
        cdef Py_ssize_t pairs = self.classes * (self.classes - 1) // 2
        cdef double* sums = <double*>self.gram.reserve(((pairs + 1) * length + width) * sizeof(double))
        cdef double* square = sums + pairs * length
        cdef Py_ssize_t* sharing = &self.sharing[0]
        cdef Py_ssize_t at, k, a, b, count
        cdef double share
        memset(sums, 0, pairs * length * sizeof(double))
        for at in range(self.band_count):
            self.poll(at)
            k = self.band[at]
            count = list_sharing(&self.P[k, 0], self.classes, sharing)
            share = self.stiffness * self.costs[k] / count
            pack_square(&self.design.X, self.rows[k], square + length, square)
            for b in range(count):
                for a in sharing[:b]:
                    self.equations.ops.row_add(square, share, sums + pair_at(a, sharing[b]) * length, length)
        for b in range(self.classes):
            for a in range(b):
                spread_gram(sums + pair_at(a, b) * length, True, width, a, b, self.classes, H)
        return 0

    cdef int add_by_pair(self, double* H) except -1 nogil:
        """For long rows: sum each pair's x x' on the tile."""
        cdef Py_ssize_t width = self.design.features + 1
        cdef Py_ssize_t a, b, k, own, both
        cdef double* gram = <double*>self.gram.reserve(width * width * sizeof(double))
        cdef Py_ssize_t* members = <Py_ssize_t*>self.members.reserve((self.band_count + 1) * sizeof(Py_ssize_t))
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
                    spread_gram(gram, False, width, a, b, self.classes, H)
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

    cdef double gentle_stiffness(self) noexcept nogil:
        return gentle_stiffness_of(self.design, &self.rows[0], &self.costs[0], self.count, False)

    cdef double least_margin(self) noexcept nogil:
        cdef double worst = 0
        cdef Py_ssize_t k, c
        for k in range(self.count):
            for c in range(self.classes):
                worst = max(worst, self.V[k, c])
            if worst >= 1:
                break
        return 1 - worst

    cdef void forget(self) noexcept nogil:
        cdef Py_ssize_t k
        memset(&self.P[0, 0], 0, self.count * self.classes * sizeof(double))
        for k in range(self.count):
            self.P[k, self.labels[k]] = 1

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
        cdef const double* p = &self.P[k, 0]
        cdef Py_ssize_t* sharing = &self.sharing[0]
        cdef Py_ssize_t count = list_sharing(p, self.classes, sharing)
        cdef double top = -INFINITY
        cdef double second = -INFINITY
        cdef double lowest = INFINITY  # of the classes that share p
        cdef double mean = 0
        cdef Py_ssize_t c
        for c in range(self.classes):
            v[c] = X.constant * W[X.features * self.classes + c] + 1
        v[self.labels[k]] = X.constant * W[X.features * self.classes + self.labels[k]]
        add_products(X, view, W, self.classes, v)
        for c in range(self.classes):
            second = max(second, min(top, v[c]))
            top = max(top, v[c])
        for c in sharing[:count]:
            mean += p[c] * v[c]
            lowest = min(lowest, v[c])
        lead[0] = 0 if top > mean else top - second
        if top > mean:
            self.share_out(k, 1 / max(self.costs[k] * norm, 1e-100), lowest, v)
            add_outer(X, view, v, self.classes, W)
        return top - mean

    cdef inline void share_out(self, Py_ssize_t k, double reach, double lowest, double* v) noexcept nogil:
        """Set a row's p to the projection of p + reach v, and v to the change in its dual variables. A class whose v
        is below the `lowest` of those that share p gains no share, so it is left out."""
        cdef double* p = &self.P[k, 0]
        cdef double* shares = v + self.classes
        cdef Py_ssize_t* contenders = &self.sharing[0]
        cdef Py_ssize_t count = 0
        cdef Py_ssize_t at, c
        for c in range(self.classes):
            contenders[count] = c
            count += v[c] >= lowest
        for at in range(count):
            c = contenders[at]
            shares[at] = p[c] + reach * v[c]
        project_row(shares, count, v)
        memset(v, 0, self.classes * sizeof(double))
        for at in range(count):
            c = contenders[at]
            v[c] = self.costs[k] * (p[c] - shares[at])
            p[c] = shares[at]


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


cdef inline Py_ssize_t pair_at(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """The place of the pair of classes a < b."""
    return b * (b - 1) // 2 + a


cdef void pack_square(const MatrixView* X, Py_ssize_t row, double* x, double* square) noexcept nogil:
    """Write the row with its constant to x, and the rows of the upper triangle of x x' to `square`."""
    cdef Py_ssize_t width = X.features + 1
    cdef Py_ssize_t i, j
    memset(x, 0, width * sizeof(double))
    add(X, view_row(X, row), 1, x)
    for i in range(width):
        for j in range(width - i):
            square[j] = x[i] * x[i + j]
        square += width - i


cdef void spread_gram(const double* gram, bint is_packed, Py_ssize_t width, Py_ssize_t a, Py_ssize_t b,
                      Py_ssize_t classes, double* H) noexcept nogil:
    """H += gram (x) (e_a - e_b)(e_a - e_b)', in the upper triangles."""
    cdef Py_ssize_t size = width * classes
    cdef Py_ssize_t i, j
    cdef double* block
    for i in range(width):
        for j in range(i, width):
            block = H + (i * size + j) * classes
            block[a * size + a] += gram[j]
            block[b * size + b] += gram[j]
            block[a * size + b] -= gram[j]
            block[b * size + a] -= gram[j]
        gram += width - i - 1 if is_packed else width
