"""Stochastic gradient descent on linear weights. steps.pxi has the rule.

The weights are scale * V, so that their decay is free and a step costs only the row's
non-zeros. All the columns step together. For sparse or short rows, V has a feature's columns side by side.
The sum of the iterates is scale_sum * V - lag (Xu 2011, "Towards optimal one pass large scale learning with
averaged stochastic gradient descent"). The L1 penalty that a weight has missed is applied when
its feature next occurs (Tsuruoka, Tsujii and Ananiadou 2009).

It takes LossValue from losses.pxi, Stepper and the functions of a step from steps.pxi, Plateau from plateau.pxi, and
shuffle_blocks from order.pxi.
"""

cdef enum:
    AHEAD = 8  # rows are prefetched this far ahead
    ROWS_PER_POLL = 512
    NEAR_NUMBERS = 1 << 12  # so few values of X need no prefetching,
    CACHED_NUMBERS = 1 << 16  # nor do so few weights
    PAGE_NUMBERS = 512

cdef enum:  # the rows of LinearStepper.ends
    END_INTERCEPT, END_OWED, END_T, END_SCALE, END_SCALE_SUM

cdef double SMALLEST_SCALE = 1e-6


cdef struct L1Column:  # a column, as one step's truncation sees it
    double* V
    double* taken
    Py_ssize_t stride
    double owed, scale, unscale
    double squares, sizes  # what the step has added to V's squared norm and L1 norm


@cython.final
cdef class LinearStepper(Stepper):
    """Works in place on some columns of the caller's matrices, which are all (features, columns)."""

    cdef MatrixView X
    cdef Design design
    cdef double[:, :] V, lag, taken
    cdef Py_ssize_t stride  # numbers between features: 1 if each column lies together
    cdef double[::1] dots  # (width,): the last row's products with V
    cdef bint is_swept  # every step truncates whole columns, a vector at a time, and finds their norms afresh
    cdef bint is_lazy  # the penalty is L1, the rows are sparse and nothing is averaged, so a step can be one pass
    cdef bint prefetches, prefetches_weights
    cdef double[::1] squares  # (width,): V's squared norms
    cdef double[::1] sizes  # (width,): its L1 norms
    cdef double[::1] intercept_sums  # (width,): over the steps that are averaged
    cdef double[::1] losses  # (width,): what the last epoch is judged by
    cdef double[::1] l1_penalties  # (width,): their part in `objectives`
    cdef double[::1] idle_epochs  # (width,): whole ones since a row last moved the column
    cdef readonly double[:, ::1] ends  # (5, width): the intercept, `owed`, t, scale and scale_sum at each stop
    cdef unsigned char[::1] is_running, is_stopping  # by column
    cdef readonly Py_ssize_t running  # columns
    cdef Py_ssize_t epochs  # so far
    cdef double scale, scale_sum
    cdef double average_from  # the first step that is averaged
    cdef double owed  # the L1 penalty so far; `taken` is what each weight has had of it
    cdef Buffer scratch, order

    def begin(self, Design design, V, sums, intercept_sums, double average_from, taken, double owed):
        """Take over the caller's matrices, of which `sums` and `taken` may be None. A column of V and `sums` means
        nothing until `finish`."""
        self.design = design
        self.X = design.X
        self.V = V
        self.taken = taken
        self.owed = owed
        self.scale = 1
        self.average_from = average_from
        self.scratch = Buffer()
        self.order = Buffer()
        self.stride = self.width if len(V) == 1 else V.strides[0] // V.itemsize
        self.is_swept = taken is not None and sums is None and self.stride == 1 and self.X.columns == NULL
        self.is_lazy = taken is not None and sums is None and self.X.columns != NULL
        self.prefetches_weights = V.size > CACHED_NUMBERS
        self.prefetches = self.prefetches_weights or design.rows * design.mean_length > NEAR_NUMBERS
        cdef double[:, ::1] numbers = np.zeros((11, self.width))
        self.squares = numbers[0]
        self.sizes = numbers[1]
        self.losses = numbers[2]
        self.dots = numbers[3]
        self.idle_epochs = numbers[4]
        self.l1_penalties = numbers[5]
        self.ends = numbers[6:]
        with nogil:
            self.measure_weights()
        self.lag = None if sums is None else np.negative(sums, out=sums)
        self.intercept_sums = intercept_sums
        self.is_running = bytearray([True]) * self.width
        self.is_stopping = bytearray(self.width)
        self.running = self.width

    def values(self, const Py_ssize_t[::1] rows):
        """f at these rows, for the columns that are running."""
        products = np.zeros((rows.shape[0], self.width))
        cdef double[:, ::1] out = products
        cdef Py_ssize_t r
        with nogil:
            for r in range(rows.shape[0]):
                self.multiply(rows[r], &out[r, 0])
        return self.scale * products + self.intercept

    def run(self, const Py_ssize_t[::1] rows, const uint64_t[::1] seeds, bint shuffles, Plateau plateau,
            Py_ssize_t first, double[:, :] curves, judge, Team team):
        """An epoch for each seed, while any column runs. Returns how many were run.

        The columns are the plateau's problems from `first` on, and `curves` gets their objectives, by epoch.
        After an epoch whose objectives are not finite, or after each if `judge` has `is_validating`, `judge(epoch)`
        may raise, and gives the columns' losses or None.
        """
        cdef bint is_validating = judge.is_validating
        cdef Py_ssize_t epoch = 0
        cdef Py_ssize_t c
        cdef const Py_ssize_t* order = &rows[0]
        with nogil:
            while epoch < seeds.shape[0] and self.running:
                self.rule.eta0 = plateau.progress[first].rate or self.rule.eta0
                if shuffles:
                    order = shuffle_blocks(&rows[0], rows.shape[0], seeds[epoch], self.order)
                self.run_epoch(order, rows.shape[0], team)
                if not self.take_losses(rows.shape[0]) or is_validating:
                    with gil:
                        losses = judge(self.epochs)
                        if losses is not None:
                            np.asarray(self.losses)[:] = losses
                for c in range(self.width):
                    self.is_stopping[c] = plateau.note(first + c, self.objectives[c], self.losses[c])
                    curves[epoch, c] = plateau.progress[first + c].objective
                    self.objectives[c] = 0
                self.stop_columns()
                epoch += 1
            for c in range(self.width):
                curves[epoch:, c] = plateau.progress[first + c].objective
        return epoch

    def finish(self):
        """Leave each column's weights in V, and their sums in `sums`, as they were when it stopped."""
        self.is_stopping[:] = self.is_running
        with nogil:
            self.stop_columns()
            if self.lag is not None:
                self.settle_sums()
            self.scale_weights()

    cdef void measure_weights(self) noexcept nogil:
        """Find `squares` and `sizes`. Most descents start from zeros, which are quicker to see than to add."""
        cdef Py_ssize_t k, c
        if self.stride == 1 and self.width == 1 and is_blank(&self.V[0, 0], self.V.shape[0]):
            return
        for k in range(self.V.shape[0]):
            for c in range(self.width):
                self.squares[c] += self.V[k, c] * self.V[k, c]
                self.sizes[c] += fabs(self.V[k, c])

    cdef void settle_sums(self) noexcept nogil:
        """Turn `lag` into the sums of the iterates."""
        cdef Py_ssize_t k, c
        for k in range(self.V.shape[0]):
            for c in range(self.width):
                self.lag[k, c] = self.ends[END_SCALE_SUM, c] * self.V[k, c] - self.lag[k, c]

    cdef void scale_weights(self) noexcept nogil:
        """Turn V into the weights. A page of it that was never touched stays so."""
        cdef Py_ssize_t k, c
        if self.stride == 1:
            for c in range(self.width):
                scale_used_pages(&self.V[0, c], self.V.shape[0], self.ends[END_SCALE, c])
            return
        for k in range(self.V.shape[0]):
            for c in range(self.width):
                if self.V[k, c]:
                    self.V[k, c] *= self.ends[END_SCALE, c]

    cdef bint take_losses(self, Py_ssize_t rows) noexcept nogil:
        """Turn the objectives' sums into means, and judge the epoch by those. Returns whether all are finite.

        An L1 penalty can go on falling for thousands of epochs after the loss has settled, and scikit-learn's rule sees
        little of that. So it counts only for the share of the features that a row stores, and once no row moves a
        column, that keeps the loss of its first idle epoch.
        """
        cdef double unstored = 1 - self.design.mean_length / self.design.features
        cdef bint is_finite = True
        cdef Py_ssize_t c
        for c in range(self.width):
            self.objectives[c] = self.objectives[c] / rows
            is_finite &= isfinite(self.objectives[c])
            if self.rule.l2 or self.idle_epochs[c] <= 1:
                self.losses[c] = self.objectives[c] - unstored * self.l1_penalties[c] / rows
            self.l1_penalties[c] = 0
        return is_finite

    cdef void stop_columns(self) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.width):
            if self.is_stopping[c]:
                self.is_running[c] = False
                self.ends[END_INTERCEPT, c] = self.intercepts[c]
                self.ends[END_OWED, c] = self.owed
                self.ends[END_T, c] = self.t
                self.ends[END_SCALE, c] = self.scale
                self.ends[END_SCALE_SUM, c] = self.scale_sum
                self.running -= 1

    cdef int run_epoch(self, const Py_ssize_t* order, Py_ssize_t count, Team team) except -1 nogil:
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t size = min(self.rule.batch_size, count)
        cdef Py_ssize_t r, c
        cdef double* updates = <double*>self.scratch.reserve((size + 1) * self.width * sizeof(double))
        cdef double rate
        self.peak = 0
        self.epochs += 1
        for c in range(self.width):
            self.idle_epochs[c] += 1  # until a step says otherwise
        while first < count:
            size = min(size, count - first)
            rate = rate_at(&self.rule, self.t)
            for r in range(first, first + size):
                if r % ROWS_PER_POLL == 0:
                    team.poll()
                if self.prefetches and r + 2 * AHEAD < count:
                    self.look_ahead(order + r)
                self.judge(order[r], rate, updates + (r - first) * self.width)
            self.step(order + first, size, rate, updates)
            first += size
        return 0

    cdef inline void look_ahead(self, const Py_ssize_t* order) noexcept nogil:
        """Prefetch a row's place, then the row, then its features' weights: each is needed to find the next."""
        cdef Py_ssize_t k, at
        cdef RowView view
        prefetch(self.targets.values + order[AHEAD])
        prefetch(self.targets.weights + order[AHEAD])
        prefetch_row(&self.X, view_row(&self.X, order[AHEAD]))
        if self.X.columns != NULL:
            prefetch(self.X.starts + order[2 * AHEAD])
        if self.X.columns != NULL and self.prefetches_weights:
            view = view_row(&self.X, order[2])
            for k in range(view.length):
                for at in range(0, self.width + 7, 8):
                    prefetch(&self.V[view.columns[k], min(at, self.width - 1)])

    cdef inline double squared_norm(self, Py_ssize_t row) noexcept nogil:
        cdef RowView view = view_row(&self.X, row)
        return self.X.ops.row_squares(view.values, view.length)

    cdef inline void multiply(self, Py_ssize_t row, double* out) noexcept nogil:
        """The row times V, for the running columns at least."""
        cdef RowView view = view_row(&self.X, row)
        cdef Py_ssize_t c
        for c in range(self.width):
            out[c] = bare_dot(&self.X, view, &self.V[0, c]) if self.stride == 1 and self.is_running[c] else 0
        if self.stride > 1:
            add_dots(&self.X, view, &self.V[0, 0], self.width, self.stride, out)

    cdef inline void judge(self, Py_ssize_t row, double rate, double* updates) noexcept nogil:
        """Add a row's losses to the objectives, and find the multiple of it that each column is to gain."""
        cdef bint is_aggressive = self.rule.schedule == PA1 or self.rule.schedule == PA2
        cdef double peak = self.peak
        cdef double norm = self.squared_norm(row) if is_aggressive else 0
        cdef double f
        cdef double per_square = 0 if is_aggressive else self.rule.l2 * self.scale * self.scale / 2
        cdef double per_size = 0 if is_aggressive else self.rule.l1 * self.scale
        cdef LossValue found
        cdef Py_ssize_t c
        self.multiply(row, &self.dots[0])
        for c in range(self.width):
            if not self.is_running[c]:
                updates[c] = 0
                continue
            f = self.scale * self.dots[c] + self.intercepts[c]
            found = push(&self.rule, &self.targets, row, c, f, rate, norm)
            peak = max(fabs(f), peak)
            self.objectives[c] += (found.value + per_square * self.squares[c] + per_size * self.sizes[c]
                                   + self.rule.intercept_cost * self.intercepts[c])
            self.l1_penalties[c] += per_size * self.sizes[c]
            updates[c] = found.slope
        self.peak = peak

    cdef inline void step(self, const Py_ssize_t* rows, Py_ssize_t count, double rate,
                          const double* updates) noexcept nogil:
        cdef Py_ssize_t r, c
        cdef bint dots_hold = count == 1
        self.scale *= max(0.0, 1 - rate * self.rule.l2)
        if self.scale < SMALLEST_SCALE:
            self.fold()
            dots_hold = False
        cdef double share = 1.0 / count if count > 1 else 1
        cdef double unscale = 1 / self.scale
        cdef double total
        cdef bint is_fused = self.is_lazy and count == 1
        for c in range(self.width):
            total = 0
            for r in range(count):
                if updates[r * self.width + c] != 0:
                    if not is_fused:
                        self.add_row(rows[r], c, updates[r * self.width + c] * (share * unscale), dots_hold)
                    total += updates[r * self.width + c] * share
                    self.idle_epochs[c] = 0
            if total != 0 or self.rule.intercept_cost != 0:
                self.intercepts[c] += intercept_step(&self.rule, rate, total)
        if is_fused:
            self.add_and_pay(rows[0], updates, rate, unscale)
        elif self.taken is not None:
            self.pay_l1(rows, count, rate, unscale)
        if self.lag is not None and self.t >= self.average_from:
            self.scale_sum += self.scale
            for c in range(self.width):
                self.intercept_sums[c] += self.is_running[c] * self.intercepts[c]
        self.t += 1

    cdef inline void pay_l1(self, const Py_ssize_t* rows, Py_ssize_t count, double rate, double unscale) noexcept nogil:
        """Apply the L1 penalty to the weights of a batch's features."""
        cdef Py_ssize_t r, c
        self.owed += rate * self.rule.l1
        if self.X.columns == NULL:  # one dense row has them all
            count = 1
        for r in range(count):
            for c in range(self.width):
                if self.is_running[c]:
                    self.truncate(rows[r], c, unscale)

    cdef inline void add_and_pay(self, Py_ssize_t row, const double* updates, double rate,
                                 double unscale) noexcept nogil:
        """`add_row` and `pay_l1` for one sparse row, in one pass over each column's weights."""
        cdef RowView view = view_row(&self.X, row)
        cdef Py_ssize_t c
        cdef L1Column column
        self.owed += rate * self.rule.l1
        for c in range(self.width):
            if not self.is_running[c]:
                continue
            column = L1Column(&self.V[0, c], &self.taken[0, c], self.stride, self.owed, self.scale, unscale, 0, 0)
            if updates[c] == 0:
                truncate_nonzeros(&column, view)
            elif self.X.is_single:
                add_and_truncate(&column, <const float*>view.values, view, updates[c] * unscale)
            else:
                add_and_truncate(&column, <const double*>view.values, view, updates[c] * unscale)
            self.squares[c] += column.squares
            self.sizes[c] += column.sizes

    cdef inline void add_row(self, Py_ssize_t row, Py_ssize_t c, double factor, bint dots_hold) noexcept nogil:
        """Add a multiple of a row to column c. `dots_hold`: V is as it was when `dots` was computed from this row."""
        cdef RowView view = view_row(&self.X, row)
        if self.is_swept:
            add_strided(&self.X, view, factor, &self.V[0, c], self.stride)
        elif dots_hold and self.taken is None:
            self.squares[c] += factor * (2 * self.dots[c] + factor * self.squared_norm(row))
            add_strided(&self.X, view, factor, &self.V[0, c], self.stride)
        elif self.X.is_single:
            add_measured(<const float*>view.values, view, factor, &self.V[0, c], self.stride, &self.squares[c],
                         &self.sizes[c])
        else:
            add_measured(<const double*>view.values, view, factor, &self.V[0, c], self.stride, &self.squares[c],
                         &self.sizes[c])
        if self.lag is not None:
            add_strided(&self.X, view, self.scale_sum * factor, &self.lag[0, c], self.stride)

    cdef inline void truncate(self, Py_ssize_t row, Py_ssize_t c, double unscale) noexcept nogil:
        """Move the row's weights towards zero by what they owe, but not past it."""
        cdef RowView view = view_row(&self.X, row)
        cdef L1Column column = L1Column(&self.V[0, c], &self.taken[0, c], self.stride, self.owed, self.scale, unscale,
                                        0, 0)
        cdef double* lag = NULL
        cdef double old
        cdef Py_ssize_t first = 0
        cdef Py_ssize_t k, at
        cdef double[2] norms
        if self.is_swept:
            first = view.length - view.length % self.X.wide.vector_lanes
            self.X.wide.truncate(&self.V[0, c], &self.taken[0, c], first, self.owed, self.scale, norms)
            self.squares[c] = norms[0]
            self.sizes[c] = norms[1]
            for k in range(first, view.length):
                column.squares += column.V[k] * column.V[k]
                column.sizes += fabs(column.V[k])
        if self.lag is not None:
            lag = &self.lag[0, c]
        for k in range(first, view.length):
            at = column_at(view, k) * column.stride
            old = column.V[at]
            move_and_truncate(&column, at, old)
            if lag:
                lag[at] += self.scale_sum * (column.V[at] - old)
        self.squares[c] += column.squares
        self.sizes[c] += column.sizes

    cdef void fold(self) noexcept nogil:
        """Move the scale into V, before V grows large enough to cost precision."""
        cdef Py_ssize_t k, c
        for k in range(self.V.shape[0]):
            for c in range(self.width):
                if self.is_running[c]:
                    if self.lag is not None:
                        self.lag[k, c] -= self.scale_sum * self.V[k, c]
                    self.V[k, c] *= self.scale
        for c in range(self.width):
            self.squares[c] *= self.scale * self.scale
            self.sizes[c] *= self.scale
        self.scale = 1
        self.scale_sum = 0


cdef void scale_used_pages(double* w, Py_ssize_t count, double factor) noexcept nogil:
    cdef Py_ssize_t page, first, size, k
    for page in range(pieces(count, PAGE_NUMBERS)):
        first = page * PAGE_NUMBERS
        size = min(count - first, <Py_ssize_t>PAGE_NUMBERS)
        if not is_blank(w + first, size):
            for k in range(first, first + size):
                w[k] *= factor


cdef inline void move_and_truncate(L1Column* column, Py_ssize_t at, double moved) noexcept nogil:
    """Set a weight to `moved`, less what it owes towards zero, but not past it. Signs are too erratic to branch on."""
    cdef double old = column.V[at]
    cdef double due = (column.owed + copysign(1, moved) * column.taken[at]) * column.unscale
    cdef double new = copysign(positive_part(fabs(moved) - due) * (moved != 0), moved)
    column.V[at] = new + 0.0  # never a negative zero
    column.taken[at] += column.scale * (new - moved)
    column.squares += (new - old) * (new + old)
    column.sizes += fabs(new) - fabs(old)


cdef inline void add_and_truncate(L1Column* column, const floating* x, RowView view, double factor) noexcept nogil:
    cdef Py_ssize_t k, at
    for k in range(view.length):
        at = view.columns[k] * column.stride
        move_and_truncate(column, at, column.V[at] + factor * x[k])


cdef inline void truncate_nonzeros(L1Column* column, RowView view) noexcept nogil:
    """Truncate a sparse row's weights. Most are zero, and so need not wait for their `taken` to come from memory."""
    cdef Py_ssize_t k, at
    for k in range(view.length):
        at = view.columns[k] * column.stride
        if column.V[at] != 0:
            move_and_truncate(column, at, column.V[at])


cdef inline void add_strided(const MatrixView* X, RowView view, double factor, double* w,
                             Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t k
    if view.columns == NULL and stride == 1 and view.length >= SHORTEST_VECTORISED:
        X.ops.row_add(view.values, factor, w, view.length)
        return
    for k in range(view.length):
        w[column_at(view, k) * stride] += factor * value_at(X, view, k)


cdef inline void add_measured(const floating* x, RowView view, double factor, double* w, Py_ssize_t stride,
                              double* squares, double* sizes) noexcept nogil:
    """w += factor * row, keeping w's squared norm and L1 norm up to date."""
    cdef double square_change = 0
    cdef double size_change = 0
    cdef double old, new
    cdef Py_ssize_t k
    for k in range(view.length):
        old = w[column_at(view, k) * stride]
        new = old + factor * x[k]
        w[column_at(view, k) * stride] = new
        square_change += (new - old) * (new + old)
        size_change += fabs(new) - fabs(old)
    squares[0] += square_change
    sizes[0] += size_change
