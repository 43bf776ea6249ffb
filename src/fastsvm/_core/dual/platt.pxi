"""Platt scaling: a sigmoid of the decision value, fitted to cross-validated values.

Platt 1999, "Probabilistic outputs for support vector machines", by the Newton method of Lin, Lin and Weng 2007.
With z = A f + B, it minimises the weighted sum of log(1 + e^z) - (1 - target) z, for targets that are pulled in from
0 and 1. A is kept negative, so that probability always rises with the decision value.

From pairs.pxi it takes sort_by_class.
"""

cdef enum:
    FOLDS = 5
    MOST_NEWTON_STEPS = 100

cdef double GENTLEST_SLOPE = -1e-3
cdef double LEAST_DECREASE = 1e-13


cdef struct Sigmoid:  # P(positive) = 1 / (1 + exp(slope f + offset))
    double slope, offset


cdef Sigmoid CERTAIN = Sigmoid(-40, 0)  # for a problem that only one side has weight in


cdef struct Sample:
    const double* values  # (count,): f
    const Py_ssize_t* labels  # (count,): 1 on the positive side, else 0
    const double* weights  # (count,)
    Py_ssize_t count


cdef struct Entropy:  # and its derivatives by the slope and the offset
    double value, by_slope, by_offset
    double slopes, mixed, offsets  # the second ones


def fit_sigmoid(const double[::1] values, const Py_ssize_t[::1] is_positive, const double[::1] weights):
    """The slope and the offset of the sigmoid that suits these decision values."""
    cdef Sigmoid found = find_sigmoid(Sample(&values[0], &is_positive[0], &weights[0], values.shape[0]))
    return found.slope, found.offset


def calibration_folds(const Py_ssize_t[::1] labels, Py_ssize_t classes, uint64_t seed):
    """Each row's fold."""
    folds = np.empty(labels.shape[0], np.intp)
    cdef Py_ssize_t[::1] fold = folds
    deal_folds(&labels[0], labels.shape[0], classes, seed, &fold[0], Buffer())
    return folds


cdef int deal_folds(const Py_ssize_t* labels, Py_ssize_t count, Py_ssize_t classes, uint64_t seed, Py_ssize_t* folds,
                    Buffer scratch) except -1 nogil:
    """The rows are shuffled, and dealt out class by class. A class's only row gets -1, and is never held
    out: a model without it would be wrong about it for certain."""
    cdef Py_ssize_t* order = <Py_ssize_t*>scratch.reserve((count + classes + 2) * sizeof(Py_ssize_t))
    cdef Py_ssize_t* starts = order + count
    cdef Py_ssize_t k, own
    cdef pcg generator = pcg_seeded(seed, 0)
    pcg_permute(&generator, <ptrdiff_t*>folds, count)
    sort_by_class(labels, folds, count, classes, order, starts)
    for k in range(count):
        own = labels[order[k]]
        folds[order[k]] = k % FOLDS if starts[own + 1] - starts[own] > 1 else -1
    return 0


cdef Sigmoid find_sigmoid(Sample sample) noexcept nogil:
    cdef double[2] totals = [0, 0]
    cdef double unit = 0
    cdef Py_ssize_t k
    for k in range(sample.count):
        totals[sample.labels[k]] += sample.weights[k]
        unit = max(unit, fabs(sample.values[k]))
    if totals[1] == 0:
        return CERTAIN
    cdef double[2] targets = [1 / (totals[0] + 2), (totals[1] + 1) / (totals[1] + 2)]
    cdef double total = totals[0] + totals[1]
    cdef double rate = totals[0] / total * targets[0] + totals[1] / total * targets[1]
    if unit == 0:
        unit = 1
    cdef Sigmoid found = minimise_entropy(sample, targets, unit, total)
    if not found.slope < GENTLEST_SLOPE:
        found = Sigmoid(GENTLEST_SLOPE, log((1 - rate) / rate))
    return Sigmoid(found.slope / unit, found.offset)


cdef Sigmoid minimise_entropy(Sample sample, const double* targets, double unit, double total) noexcept nogil:
    """Newton's method with backtracking, on values that are divided by `unit`, and weights by `total`."""
    cdef Sigmoid x = Sigmoid(0, 0)
    cdef Sigmoid step, trial
    cdef Entropy here = entropy(sample, targets, unit, total, x)
    cdef Entropy there
    cdef double slopes, offsets, decrease
    for _ in range(MOST_NEWTON_STEPS):
        slopes = here.slopes + 1e-14
        offsets = here.offsets + 1e-14
        step.slope = (here.mixed * here.by_offset - offsets * here.by_slope) / (slopes * offsets - here.mixed ** 2)
        step.offset = -(here.by_offset + here.mixed * step.slope) / offsets
        while True:
            decrease = -(here.by_slope * step.slope + here.by_offset * step.offset)
            if not LEAST_DECREASE < decrease < INFINITY:
                return x
            trial = Sigmoid(x.slope + step.slope, x.offset + step.offset)
            there = entropy(sample, targets, unit, total, trial)
            if not there.value > here.value - decrease / 1e4:
                break
            step = Sigmoid(step.slope / 2, step.offset / 2)
        x = trial
        here = there
    return x


cdef Entropy entropy(Sample sample, const double* targets, double unit, double total, Sigmoid x) noexcept nogil:
    cdef Entropy sums = Entropy(0, 0, 0, 0, 0, 0)
    cdef double f, z, small, chance, weight, target, error, spread
    cdef Py_ssize_t k
    for k in range(sample.count):
        f = sample.values[k] / unit
        weight = sample.weights[k] / total
        target = targets[sample.labels[k]]
        z = x.slope * f + x.offset
        small = exp(-fabs(z))
        chance = (small if z > 0 else 1) / (1 + small)
        error = weight * (target - chance)
        spread = weight * chance * (1 - chance)
        sums.value += weight * (max(z, 0.0) + log(1 + small) - (1 - target) * z)
        sums.by_slope += error * f
        sums.by_offset += error
        sums.slopes += spread * f * f
        sums.mixed += spread * f
        sums.offsets += spread
    return sums
