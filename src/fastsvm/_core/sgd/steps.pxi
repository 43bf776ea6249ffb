"""One step of stochastic gradient descent, the same for weights and for kernel expansions:

    f <- (1 - rate * l2) f - rate * (the batch's mean of weight * loss'(y, f(x)) * x)

From losses.pxi it takes Loss, LossValue and measure.
"""

cpdef enum Schedule:
    CONSTANT, OPTIMAL, INVSCALING, PEGASOS, PA1, PA2


cdef struct StepRule:
    Loss loss
    Schedule schedule
    double epsilon, alpha, l1, l2, eta0, power_t
    double intercept_rate  # 0 for no intercept
    double intercept_cost  # the objective has this times the intercept
    Py_ssize_t batch_size


cdef struct Targets:  # what each of some one-vs-rest columns is to learn
    const double* values  # by row: a regression target, or the position of the label
    const double* weights  # by row
    const double* positives  # by column: the label that counts as 1; NULL in regression
    const double* positive_weights  # by column
    double negative_weight


cdef inline double rate_at(const StepRule* rule, double t) noexcept nogil:
    """The learning rate of step t. OPTIMAL is Bottou 2012, "Stochastic gradient descent tricks"; PEGASOS is
    Shalev-Shwartz et al. 2007."""
    if rule.schedule == OPTIMAL:
        return rule.eta0 / (1 + rule.eta0 * rule.alpha * (t - 1))
    if rule.schedule == PEGASOS:
        return 1 / (rule.alpha * t)
    if rule.schedule != INVSCALING:
        return rule.eta0
    if rule.power_t == 0.25 or rule.power_t == 0.5:  # the defaults: pow takes as long as the rest of a short step
        return rule.eta0 / sqrt(sqrt(t) if rule.power_t == 0.25 else t)
    return rule.eta0 / pow(t, rule.power_t)


cdef inline LossValue push(const StepRule* rule, const Targets* targets, Py_ssize_t row, Py_ssize_t column, double f,
                           double rate, double norm) noexcept nogil:
    """The loss, and (as `slope`) the multiple of the row to add.

    PA1 and PA2 are Crammer et al. 2006, "Online passive-aggressive algorithms", and need |x|^2.
    """
    cdef double y = targets.values[row]
    cdef double weight = targets.weights[row]
    if targets.positives != NULL:
        y = 1 if y == targets.positives[column] else -1
        weight *= targets.positive_weights[column] if y > 0 else targets.negative_weight
    cdef LossValue found = measure(rule.loss, y, f, rule.epsilon)
    if rule.schedule == PA1:
        rate = min(rate, found.value / norm) if norm > 0 else 0
    elif rule.schedule == PA2:
        rate = found.value / (norm + 0.5 / rate)
    return LossValue(found.value, -rate * weight * min(max(found.slope, -1e12), 1e12))


cdef inline double intercept_step(const StepRule* rule, double rate, double update) noexcept nogil:
    """The intercept's change. The weights decay from Pegasos's huge first steps, but an intercept cannot, so there its
    rate stays below 1."""
    update -= rate * rule.intercept_cost
    return rule.intercept_rate * (update / (1 + rate) if rule.schedule == PEGASOS else update)


cdef class Stepper:
    """Some columns that step together."""

    cdef StepRule rule
    cdef Targets targets
    cdef object owners  # the arrays that `targets` points into
    cdef Py_ssize_t width  # columns
    cdef double[::1] intercepts, objectives  # (width,)
    cdef public double t  # steps, counted from 1
    cdef public double peak  # the largest |f| met

    def __init__(self, dict rule, const double[::1] targets, const double[::1] weights, const double[::1] positives,
                 const double[::1] positive_weights, double negative_weight, intercepts, double t):
        self.rule = rule
        self.t = t
        self.width = len(intercepts)
        self.owners = targets, weights, positives, positive_weights
        self.targets = Targets(&targets[0], &weights[0], NULL, NULL, negative_weight)
        if positives is not None:
            self.targets.positives = &positives[0]
            self.targets.positive_weights = &positive_weights[0]
        self.intercepts = np.array(intercepts, np.float64)
        self.objectives = np.zeros(self.width)

    @property
    def intercept(self):
        return np.array(self.intercepts)

    def set_rate(self, double eta0):
        self.rule.eta0 = eta0

    def take_objectives(self):
        """Each column's sum over the rows since the last call."""
        totals = np.array(self.objectives)
        self.objectives[:] = 0
        return totals
