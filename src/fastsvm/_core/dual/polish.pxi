"""Newton steps on a float64 block's free variables, for when SMO makes slow progress.

On an ill-conditioned block, the way to the optimum is a long valley that no pair of variables
lies along. Pairing each free variable a with a pivot p of its group keeps the sums fixed, and
leaves H_ab = K_ab - K_aq - K_pb + K_pq (q is b's pivot) and the slopes g_a - g_p. The step goes
along H^-1 slopes as far as the box allows (Scheinberg 2006, "An efficient implementation of an
active set method for SVMs"). SMO still decides which variables become free.
"""


cdef int polish(Smo smo, Py_ssize_t spent_steps, SmoResult* result) except -1 nogil:
    """Go on while bounds keep cutting the step short, for about as long as SMO's steps took."""
    cdef double work = 8.0 * spent_steps * (smo.slots + 300)
    cdef bint was_cut_short = True
    with gil:
        cholesky = Cholesky(smo.source.isa.name.decode(), smo.source.team)
        while was_cut_short:
            free, pivots = pair_with_pivots(smo)
            work -= len(free) ** 3 / 20.0 + 10.0 * len(free) * smo.slots + 1e5
            was_cut_short = len(free) > 0 and work > 0 and newton_step(smo, cholesky, free, pivots, result)
    return 0


cdef tuple pair_with_pivots(Smo smo):
    """The free slots other than each group's roomiest, which is their pivot."""
    cdef Py_ssize_t group, start
    values = np.asarray(<double[:smo.slots]>smo.values)
    room = np.minimum(values - <double[:smo.slots]>smo.lowers, <double[:smo.slots]>smo.uppers - values)
    pivots = np.arange(smo.slots)
    for group in range(GROUPS):
        if (start := smo.bounds[group]) < smo.bounds[group + 1]:
            pivots[start:smo.bounds[group + 1]] = start + room[start:smo.bounds[group + 1]].argmax()
    free = np.flatnonzero((room > 0) & (pivots != np.arange(smo.slots)))
    return free, pivots[free]


cdef bint newton_step(Smo smo, cholesky, const Py_ssize_t[::1] free, const Py_ssize_t[::1] pivots,
                      SmoResult* result) except -1:
    """Returns whether a bound stopped it."""
    cdef const double* gradient = <double*>smo.scanned.gradient
    cdef double[:, ::1] H = np.empty((free.shape[0], free.shape[0]))
    cdef double[::1] slopes = np.empty(free.shape[0])
    cdef const double* own
    cdef const double* pivot
    cdef Py_ssize_t a, b
    with nogil:
        for a in range(free.shape[0]):
            own, pivot = <double*>smo.row(free[a]), <double*>smo.row(pivots[a])
            slopes[a] = smo.scale * (gradient[free[a]] - gradient[pivots[a]])
            for b in range(free.shape[0]):
                H[a, b] = (own[free[b]] - pivot[free[b]]) - (own[pivots[b]] - pivot[pivots[b]])
    with np.errstate(all="ignore"):
        ridge = RIDGE * np.abs(<double[:smo.slots]>smo.scanned.diagonal).max()
        direction = cholesky.solve(H + ridge * np.eye(len(free)), slopes)
        slope, curvature = np.einsum("a,a", direction, slopes), np.einsum("a,ab,b", direction, H, direction)
        changes = np.bincount(free, direction, smo.slots) - np.bincount(pivots, direction, smo.slots)
        values = np.asarray(<double[:smo.slots]>smo.values)
        bounds = np.where(changes > 0, <double[:smo.slots]>smo.uppers, <double[:smo.slots]>smo.lowers)
        reach = np.where(changes != 0, (bounds - values) / changes, np.inf)
        step = min(reach.min(), slope / curvature if curvature > 0 else np.inf)
        if not (0 < slope < np.inf and 0 < step < np.inf and np.isfinite(step * changes).all()):
            return False
        result.new_support -= np.count_nonzero(values)
        move(smo, np.where(reach <= step, bounds, values + step * changes), free, pivots, step * direction)
        result.new_support += np.count_nonzero(values)
        result.gain += step * (slope - curvature * step / 2)
    return step == reach.min()


cdef void move(Smo smo, const double[::1] values, const Py_ssize_t[::1] free, const Py_ssize_t[::1] pivots,
               const double[::1] steps) noexcept:
    cdef Py_ssize_t k
    with nogil:
        for k in range(smo.slots):
            smo.set_value(k, min(max(values[k], smo.lowers[k]), smo.uppers[k]))
        for k in range(free.shape[0]):
            smo.shift(free[k], pivots[k], steps[k])
