# One step of stochastic gradient descent, the same for weights and for kernel expansions:
#
#     f <- (1 - rate * l2) f - rate * (the batch's mean of weight * loss'(y, f(x)) * x)

from libc.math cimport fabs, pow

from fastsvm._core.losses cimport Loss, Measure, measure


cpdef enum Schedule:
    CONSTANT, OPTIMAL, INVSCALING, PEGASOS, PA1, PA2


cdef struct Rule:
    Loss loss
    Schedule schedule
    double epsilon, alpha, l1, l2, eta0, power_t
    double intercept_rate  # 0 for no intercept
    double intercept_cost  # the objective has this times the intercept
    Py_ssize_t batch_size


cdef struct Task:  # what each of some one-vs-rest columns is to learn
    const double* targets  # by row: a regression target, or the position of the label
    const double* weights  # by row
    const double* positives  # by column: the label that counts as 1; NULL in regression
    const double* positive_weights  # by column
    double negative_weight


cdef inline double rate_at(const Rule* rule, double t) noexcept nogil:
    """OPTIMAL is Bottou 2012, "Stochastic gradient descent tricks"; PEGASOS is Shalev-Shwartz et al. 2007."""
    if rule.schedule == OPTIMAL:
        return 1 / (1 / rule.eta0 + rule.alpha * (t - 1))
    if rule.schedule == PEGASOS:
        return 1 / (rule.alpha * t)
    return rule.eta0 / pow(t, rule.power_t) if rule.schedule == INVSCALING else rule.eta0


cdef inline Measure push(const Rule* rule, const Task* task, Py_ssize_t row, Py_ssize_t column, double f,
                         double rate, double norm) noexcept nogil:
    """The loss, and (as `slope`) the multiple of the row to add.

    PA1 and PA2 are Crammer et al. 2006, "Online passive-aggressive algorithms", and need |x|^2.
    """
    cdef double y = task.targets[row], weight = task.weights[row]
    if task.positives != NULL:
        y = 1 if y == task.positives[column] else -1
        weight *= task.positive_weights[column] if y > 0 else task.negative_weight
    cdef Measure found = measure(rule.loss, y, f, rule.epsilon)
    if rule.schedule == PA1:
        rate = min(rate, found.value / norm) if norm > 0 else 0
    elif rule.schedule == PA2:
        rate = found.value / (norm + 0.5 / rate)
    return Measure(found.value, -rate * weight * min(max(found.slope, -1e12), 1e12))


cdef inline double intercept_step(const Rule* rule, double rate, double update) noexcept nogil:
    """The weights shrink back from Pegasos's huge first steps. An intercept cannot, so its rate stays below 1."""
    update -= rate * rule.intercept_cost
    return rule.intercept_rate * (update / (1 + rate) if rule.schedule == PEGASOS else update)


cdef class Stepper:
    cdef Rule rule
    cdef Task task
    cdef object owners
    cdef Py_ssize_t width
    cdef double[::1] intercepts, objectives
    cdef public double t, peak
