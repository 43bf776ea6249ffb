"""From pairs to classes. Columns are the pairs (0, 1), (0, 2), ...; a positive value favours the first."""

import numpy as np

from libc.math cimport exp, fabs

from fastsvm._core.memory cimport Buffer


def elect(const double[:, ::1] values, const double[::1] errors, Py_ssize_t classes):
    """Each row's winner (the lowest on a tie), and whether errors this large could unseat or tie it."""
    winners, doubts = np.empty(values.shape[0], np.intp), np.empty(values.shape[0], bool)
    cdef Py_ssize_t[::1] winner = winners
    cdef unsigned char[::1] is_doubtful = doubts
    cdef Buffer scratch = Buffer()
    cdef int* wins = <int*>scratch.reserve(2 * classes * sizeof(int))
    cdef int* hopes = wins + classes
    cdef Py_ssize_t row, k, rivals
    with nogil:
        for row in range(values.shape[0]):
            count_votes(&values[row, 0], classes, errors[row], wins, hopes)
            winner[row], rivals = first_largest(wins, classes), 0
            for k in range(classes):
                rivals += hopes[k] >= wins[winner[row]]
            is_doubtful[row] = rivals > 1
    return winners, doubts


def one_vs_rest(const double[:, ::1] values, Py_ssize_t classes):
    """Each class's votes, plus its summed values squashed into (-1/3, 1/3) to break ties."""
    scores = np.zeros((values.shape[0], classes))
    cdef double[:, ::1] score = scores
    cdef int[:, ::1] scratch = np.empty((2, classes), np.intc)
    cdef const double* value
    cdef Py_ssize_t row, first, second
    with nogil:
        for row in range(values.shape[0]):
            value = &values[row, 0]
            count_votes(value, classes, 0, &scratch[0, 0], &scratch[1, 0])
            for first in range(classes):
                for second in range(first + 1, classes):
                    score[row, first] += value[0]
                    score[row, second] -= value[0]
                    value += 1
                score[row, first] = scratch[0, first] + score[row, first] / (3 * (fabs(score[row, first]) + 1))
    return scores


def couple(const double[:, ::1] log_odds, Py_ssize_t classes):
    """Class probabilities from each pair's log-odds of its first class.

    With r_ij = P(i | i or j), minimise the sum of (r_ji p_i - r_ij p_j)^2 = p'Qp over sum(p) = 1,
    by the fixed-point method of Wu, Lin and Weng 2004, "Probability estimates for multi-class
    classification by pairwise coupling". The clipping and the stopping rule are LIBSVM's, so
    that a model gives the same probabilities there.
    """
    probabilities = np.empty((log_odds.shape[0], classes))
    cdef double[:, ::1] p = probabilities, Q = np.empty((classes, classes))
    cdef double[::1] Qp = np.empty(classes)
    cdef Py_ssize_t row
    with nogil:
        for row in range(log_odds.shape[0]):
            if classes == 2:
                p[row, 0], p[row, 1] = chance(log_odds[row, 0]), chance(-log_odds[row, 0])
            else:
                fill_disagreement(&log_odds[row, 0], Q)
                minimise_on_simplex(Q, &p[row, 0], &Qp[0])
    return probabilities


cdef inline double chance(double log_odds) noexcept nogil:
    return min(max(1 / (1 + exp(-log_odds)), 1e-7), 1 - 1e-7)


cdef void fill_disagreement(const double* log_odds, double[:, ::1] Q) noexcept nogil:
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
    """At the minimum every (Qp)_t equals p'Qp. A sweep makes each so in turn, and renormalises."""
    cdef Py_ssize_t classes = Q.shape[0], t, k
    cdef double level, step, worst
    for t in range(classes):
        p[t] = 1.0 / classes
    for _ in range(max(100, classes)):
        level = worst = 0
        for t in range(classes):
            Qp[t] = 0
            for k in range(classes):
                Qp[t] += Q[t, k] * p[k]
            level += p[t] * Qp[t]
        for t in range(classes):
            worst = max(worst, fabs(Qp[t] - level))
        if worst < 0.005 / classes:
            return
        for t in range(classes):
            step = (level - Qp[t]) / Q[t, t]
            level = (level + step * (2 * Qp[t] + step * Q[t, t])) / (1 + step) ** 2
            p[t] += step
            for k in range(classes):
                p[k], Qp[k] = p[k] / (1 + step), (Qp[k] + step * Q[t, k]) / (1 + step)


cdef void count_votes(const double* value, Py_ssize_t classes, double error, int* wins, int* hopes) noexcept nogil:
    """`wins` counts the votes that a class is sure of, and `hopes` those that it might get."""
    cdef Py_ssize_t first, second
    cdef int won, lost, first_wins, first_hopes
    for first in range(classes):
        wins[first] = hopes[first] = 0
    for first in range(classes):
        first_wins = first_hopes = 0
        for second in range(first + 1, classes):
            won, lost = value[0] > error, value[0] <= -error
            first_wins += won
            first_hopes += 1 - lost
            wins[second] += lost
            hopes[second] += 1 - won
            value += 1
        wins[first] += first_wins
        hopes[first] += first_hopes


cdef inline Py_ssize_t first_largest(const int* counts, Py_ssize_t classes) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    for k in range(1, classes):
        best = k if counts[k] > counts[best] else best
    return best
