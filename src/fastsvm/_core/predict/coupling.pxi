"""From the pairs' probabilities to the classes'.

Needs nothing from its siblings.
"""

# These are LIBSVM's, so that a model gives the same probabilities there.
cdef double LEAST_CHANCE = 1e-7
cdef double COUPLING_TOLERANCE = 0.005  # shared among the classes
cdef enum:
    COUPLING_SWEEPS = 100  # or one for each class, if that is more


def couple(const double[:, ::1] log_odds, Py_ssize_t classes, bint always_iterates=False):
    """Class probabilities from each pair's log-odds of its first class.

    With r_ij = P(i | i or j), minimise the sum of (r_ji p_i - r_ij p_j)^2 = p'Qp over sum(p) = 1,
    by the fixed-point method of Wu, Lin and Weng 2004, "Probability estimates for multi-class
    classification by pairwise coupling". Two classes have a closed form.
    """
    probabilities = np.empty((log_odds.shape[0], classes))
    cdef double[:, ::1] p = probabilities
    cdef double[:, ::1] Q = np.empty((classes, classes))
    cdef double[::1] Qp = np.empty(classes)
    cdef Py_ssize_t row
    with nogil:
        for row in range(log_odds.shape[0]):
            if classes == 2 and not always_iterates:
                p[row, 0] = chance(log_odds[row, 0])
                p[row, 1] = chance(-log_odds[row, 0])
            else:
                fill_disagreement(&log_odds[row, 0], Q)
                minimise_on_simplex(Q, &p[row, 0], &Qp[0])
    return probabilities


cdef inline double chance(double log_odds) noexcept nogil:
    return min(max(1 / (1 + exp(-log_odds)), LEAST_CHANCE), 1 - LEAST_CHANCE)


cdef void fill_disagreement(const double* log_odds, double[:, ::1] Q) noexcept nogil:
    """Write the Q of one row's pairs."""
    cdef Py_ssize_t first, second
    cdef double r
    Q[:, :] = 0
    for first in range(Q.shape[0]):
        for second in range(first + 1, Q.shape[0]):
            r = chance(log_odds[0])
            Q[first, first] += (1 - r) * (1 - r)
            Q[second, second] += r * r
            Q[first, second] = Q[second, first] = -r * (1 - r)
            log_odds += 1


cdef void minimise_on_simplex(const double[:, ::1] Q, double* p, double* Qp) noexcept nogil:
    """Minimise p'Qp. At the minimum every (Qp)_t equals it, so a sweep makes each so in turn, and renormalises."""
    cdef Py_ssize_t classes = Q.shape[0]
    cdef Py_ssize_t t, k
    cdef double pQp, step, worst
    for t in range(classes):
        p[t] = 1.0 / classes
    for _ in range(max(<Py_ssize_t>COUPLING_SWEEPS, classes)):
        pQp = 0
        for t in range(classes):
            Qp[t] = 0
            for k in range(classes):
                Qp[t] += Q[t, k] * p[k]
            pQp += p[t] * Qp[t]

        worst = 0
        for t in range(classes):
            worst = max(worst, fabs(Qp[t] - pQp))
        if worst < COUPLING_TOLERANCE / classes:
            return

        for t in range(classes):
            step = (pQp - Qp[t]) / Q[t, t]
            pQp = (pQp + step * (2 * Qp[t] + step * Q[t, t])) / (1 + step) ** 2
            p[t] += step
            for k in range(classes):
                p[k] /= 1 + step
                Qp[k] = (Qp[k] + step * Q[t, k]) / (1 + step)
