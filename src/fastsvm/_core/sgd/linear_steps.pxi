"""Stochastic gradient descent on linear weights. steps.pxi has the rule.

The weights are scale * V, so that their decay is free and a step costs only the row's
non-zeros. V has a feature's columns side by side, and all of them step together. The sum of the
iterates is scale_sum * V - lag (Xu 2011, "Towards optimal one pass large scale learning with
averaged stochastic gradient descent"). The L1 penalty that a weight has missed is applied when
its feature next occurs (Tsuruoka, Tsujii and Ananiadou 2009).
"""

cdef enum:
    AHEAD = 8  # rows are prefetched this far ahead
    ROWS_PER_POLL = 512

cdef double SMALLEST_SCALE = 1e-6


@cython.final
cdef class LinearStepper(Stepper):
    """Works in place on some columns of the caller's matrices, which are all (features, columns)."""

    cdef MatrixView X
    cdef Design design
    cdef double[:, :] V, lag, taken
    cdef Py_ssize_t stride  # numbers between features
    cdef double[::1] squares, sizes, intercept_sums  # (width,): V's squared norms, its L1 norms, and for averaging
    cdef double[::1] losses  # (width,): what the last epoch is judged by
    cdef readonly double[:, ::1] ends  # (3, width): the intercept, `owed` and t at which each column stopped
    cdef unsigned char[::1] is_running, is_stopping  # by column
    cdef readonly Py_ssize_t running  # columns
    cdef Py_ssize_t epochs  # so far
    cdef double scale, scale_sum, average_from  # the last is the first step that is averaged
    cdef double owed  # the L1 penalty so far; `taken` is what each weight has had of it
    cdef Buffer scratch, order

    def begin(self, Design design, V, sums, intercept_sums, double average_from, taken, double owed):
        """`sums` and `taken` may be None. A column of V and `sums` means nothing until it has stopped."""
        cdef Py_ssize_t k, c
        self.design, self.X, self.V, self.taken, self.owed = design, design.X, V, taken, owed
        self.scale, self.average_from, self.scratch, self.order = 1, average_from, Buffer(), Buffer()
        self.stride = max(V.strides[0] // V.itemsize, self.width)
        cdef double[:, ::1] numbers = np.zeros((6, self.width))
        self.squares, self.sizes, self.losses, self.ends = numbers[0], numbers[1], numbers[2], numbers[3:]
        with nogil:
            for k in range(self.V.shape[0]):
                for c in range(self.width):
                    self.squares[c] += self.V[k, c] * self.V[k, c]
                    self.sizes[c] += fabs(self.V[k, c])
        self.lag, self.intercept_sums = None if sums is None else np.negative(sums, out=sums), intercept_sums
        self.is_running, self.is_stopping = bytearray([True]) * self.width, bytearray(self.width)
        self.running = self.width

    def values(self, const Py_ssize_t[::1] rows):
        """f at these rows, for the columns that are running."""
        products = np.zeros((rows.shape[0], self.width))
        cdef double[:, ::1] out = products
        cdef Py_ssize_t r
        with nogil:
            for r in range(rows.shape[0]):
                add_dots(&self.X, view_row(&self.X, rows[r]), &self.V[0, 0], self.width, self.stride, &out[r, 0])
        return self.scale * products + self.intercept

    def run(self, const Py_ssize_t[::1] rows, const uint64_t[::1] seeds, bint shuffles, Plateau plateau,
            Py_ssize_t first, double[:, :] curves, judge, Team team):
        """An epoch for each seed, while any column runs. Returns how many were run.

        The columns are the plateau's problems from `first` on, and `curves` gets their objectives, by epoch.
        After an epoch whose objectives are not finite, or after each if `judge` has `is_validating`, `judge(epoch)`
        may raise, and gives the columns' losses or None.
        """
        cdef bint is_validating = judge.is_validating
        cdef Py_ssize_t epoch = 0, c
        with nogil:
            while epoch < seeds.shape[0] and self.running:
                self.rule.eta0 = plateau.progress[first].rate or self.rule.eta0
                self.run_epoch(shuffle_blocks(&rows[0], rows.shape[0], seeds[epoch], self.order) if shuffles
                               else &rows[0], rows.shape[0], team)
                if not self.take_losses(rows.shape[0]) or is_validating:
                    with gil:
                        if (losses := judge(self.epochs)) is not None:
                            np.asarray(self.losses)[:] = losses
                for c in range(self.width):
                    self.is_stopping[c] = plateau.note(first + c, self.objectives[c], self.losses[c])
                    curves[epoch, c], self.objectives[c] = plateau.progress[first + c].objective, 0
                self.stop_columns()
                epoch += 1
            for c in range(self.width):
                curves[epoch:, c] = plateau.progress[first + c].objective
        return epoch

    def finish(self):
        """Stop the columns that are still running."""
        self.is_stopping[:] = self.is_running
        with nogil:
            self.stop_columns()

    cdef bint take_losses(self, Py_ssize_t rows) noexcept nogil:
        """They are the mean objectives. Returns whether all are finite."""
        cdef bint is_finite = True
        cdef Py_ssize_t c
        for c in range(self.width):
            self.losses[c] = self.objectives[c] = self.objectives[c] / rows
            is_finite &= isfinite(self.losses[c])
        return is_finite

    cdef void stop_columns(self) noexcept nogil:
        """Leave the stopping columns' weights in V, and their sums in `sums`, and step without them from now on."""
        cdef Py_ssize_t k, c, count = 0
        for c in range(self.width):
            if self.is_stopping[c]:
                self.is_running[c], self.ends[0, c], self.ends[1, c] = False, self.intercepts[c], self.owed
                self.ends[2, c] = self.t
                count += 1
        self.running -= count
        for k in range(self.V.shape[0] if count else 0):
            for c in range(self.width):
                if self.is_stopping[c]:
                    if self.lag is not None:
                        self.lag[k, c] = self.scale_sum * self.V[k, c] - self.lag[k, c]
                    self.V[k, c] *= self.scale

    cdef int run_epoch(self, const Py_ssize_t* order, Py_ssize_t count, Team team) except -1 nogil:
        cdef Py_ssize_t first = 0, size = min(self.rule.batch_size, count), r
        cdef double* updates = <double*>self.scratch.reserve((size + 1) * self.width * sizeof(double))
        cdef double rate
        self.peak, self.epochs = 0, self.epochs + 1
        while first < count:
            size, rate = min(size, count - first), rate_at(&self.rule, self.t)
            for r in range(first, first + size):
                if r % ROWS_PER_POLL == 0:
                    team.poll()
                if r + 2 * AHEAD < count:
                    self.look_ahead(order + r)
                self.judge(order[r], rate, updates + (r - first) * self.width)
            self.step(order + first, size, rate, updates)
            first += size
        return 0

    cdef inline void look_ahead(self, const Py_ssize_t* order) noexcept nogil:
        """A row's place, then the row, then its features' weights: each is needed to find the next."""
        cdef Py_ssize_t k, at
        cdef RowView view
        prefetch(self.targets.values + order[AHEAD])
        prefetch(self.targets.weights + order[AHEAD])
        prefetch_row(&self.X, view_row(&self.X, order[AHEAD]))
        if self.X.columns != NULL:
            prefetch(self.X.starts + order[2 * AHEAD])
            view = view_row(&self.X, order[2])
            for k in range(view.length):
                for at in range(0, self.width + 7, 8):
                    prefetch(&self.V[view.columns[k], min(at, self.width - 1)])

    cdef inline void judge(self, Py_ssize_t row, double rate, double* updates) noexcept nogil:
        cdef RowView view = view_row(&self.X, row)
        cdef bint is_aggressive = self.rule.schedule == PA1 or self.rule.schedule == PA2
        cdef double f, peak = self.peak, norm = squared_norm(&self.X, view) if is_aggressive else 0
        cdef double per_square = 0 if is_aggressive else self.rule.l2 * self.scale * self.scale / 2
        cdef double per_size = 0 if is_aggressive else self.rule.l1 * self.scale
        cdef LossValue found
        cdef Py_ssize_t c
        for c in range(self.width):
            updates[c] = 0
        add_dots(&self.X, view, &self.V[0, 0], self.width, self.stride, updates)
        for c in range(self.width):
            if not self.is_running[c]:
                updates[c] = 0
                continue
            f = self.scale * updates[c] + self.intercepts[c]
            found, peak = push(&self.rule, &self.targets, row, c, f, rate, norm), max(peak, fabs(f))
            self.objectives[c] += (found.value + per_square * self.squares[c] + per_size * self.sizes[c]
                                   + self.rule.intercept_cost * self.intercepts[c])
            updates[c] = found.slope
        self.peak = peak

    cdef inline void step(self, const Py_ssize_t* rows, Py_ssize_t count, double rate,
                          const double* updates) noexcept nogil:
        cdef double total, decay = max(0.0, 1 - rate * self.rule.l2)
        cdef Py_ssize_t r, c
        self.scale *= decay
        if self.scale < SMALLEST_SCALE:
            self.fold()
        for c in range(self.width):
            total = 0
            for r in range(count):
                if updates[r * self.width + c] != 0:
                    self.add_row(view_row(&self.X, rows[r]), c, updates[r * self.width + c] / (count * self.scale))
                    total += updates[r * self.width + c] / count
            self.intercepts[c] += intercept_step(&self.rule, rate, total)
        if self.taken is not None:
            self.owed += rate * self.rule.l1
            for r in range(count if self.X.columns != NULL else 1):
                self.truncate(view_row(&self.X, rows[r]))
        if self.lag is not None and self.t >= self.average_from:
            self.scale_sum += self.scale
            for c in range(self.width):
                self.intercept_sums[c] += self.is_running[c] * self.intercepts[c]
        self.t += 1

    cdef inline void add_row(self, RowView view, Py_ssize_t c, double factor) noexcept nogil:
        cdef double* column = &self.V[0, c]
        cdef double change, old, squares = 0
        cdef Py_ssize_t k, stride = self.stride
        if self.lag is not None or self.taken is not None:
            for k in range(view.length):
                self.set_weight(column_at(view, k), c,
                                column[column_at(view, k) * stride] + factor * value_at(&self.X, view, k))
            return
        if view.columns == NULL and stride == 1:
            squares = self.X.ops.row_squares(view.values, view.length)
            self.squares[c] += factor * (2 * self.X.ops.row_dot(view.values, column, view.length) + factor * squares)
            self.X.ops.row_add(view.values, factor, column, view.length)
            return
        for k in range(view.length):
            change, old = factor * value_at(&self.X, view, k), column[column_at(view, k) * stride]
            column[column_at(view, k) * stride] = old + change
            squares += change * (2 * old + change)
        self.squares[c] += squares

    cdef inline void set_weight(self, Py_ssize_t feature, Py_ssize_t c, double value) noexcept nogil:
        cdef double old = self.V[feature, c]
        self.V[feature, c] = value
        self.squares[c] += (value - old) * (value + old)
        self.sizes[c] += fabs(value) - fabs(old)
        if self.lag is not None:
            self.lag[feature, c] += self.scale_sum * (value - old)

    cdef void truncate(self, RowView view) noexcept nogil:
        """Move the row's weights towards zero by what they owe, but not past it."""
        cdef Py_ssize_t k, c, feature
        cdef double old, new
        for k in range(view.length):
            feature = column_at(view, k)
            for c in range(self.width):
                old = self.V[feature, c]
                if old != 0 and self.is_running[c]:
                    new = (max(0.0, old - (self.owed + self.taken[feature, c]) / self.scale) if old > 0
                           else min(0.0, old + (self.owed - self.taken[feature, c]) / self.scale))
                    self.taken[feature, c] += self.scale * (new - old)
                    self.set_weight(feature, c, new)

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
        self.scale, self.scale_sum = 1, 0
