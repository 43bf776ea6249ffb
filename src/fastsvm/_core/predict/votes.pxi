"""From pairs to classes. Columns are the pairs (0, 1), (0, 2), ...; a positive value favours the first.

Needs pair_of from layout.pxi.
"""


def elect(const double[:, ::1] values, const double[::1] errors, Py_ssize_t classes):
    """Each row's winner (the lowest on a tie), and whether errors this large could unseat or tie it."""
    cdef Py_ssize_t rows = values.shape[0]
    winners = np.empty(rows, np.intp)
    rechecks = np.zeros(rows, bool)
    cdef Py_ssize_t[::1] winner = winners
    cdef unsigned char[::1] needs_recheck = rechecks
    cdef Buffer scratch = Buffer()
    cdef int* wins = <int*>scratch.reserve(2 * classes * sizeof(int))
    cdef int* hopes = wins + classes
    cdef Py_ssize_t row, pair
    with nogil:
        for row in range(rows):
            # Fetch each cache line of the next row, since a knock-out's loads would wait for each other.
            for pair in range(0, values.shape[1], 8):
                prefetch(&values[min(row + 1, rows - 1), pair])
            winner[row] = outright_winner(&values[row, 0], classes, errors[row])
            if winner[row] < 0:
                count_votes(&values[row, 0], classes, errors[row], wins, hopes)
                winner[row] = first_largest(wins, classes)
                needs_recheck[row] = count_at_least(hopes, classes, wins[winner[row]]) > 1
    return winners, rechecks


def one_vs_rest(const double[:, ::1] values, Py_ssize_t classes):
    """Each class's votes, plus its summed values squashed into (-1/3, 1/3) to break ties."""
    scores = np.zeros((values.shape[0], classes))
    cdef double[:, ::1] score = scores
    cdef Buffer scratch = Buffer()
    cdef int* wins = <int*>scratch.reserve(2 * classes * sizeof(int))
    cdef int* hopes = wins + classes
    cdef const double* value
    cdef double total
    cdef Py_ssize_t row, first, second
    with nogil:
        for row in range(values.shape[0]):
            value = &values[row, 0]
            count_votes(value, classes, 0, wins, hopes)
            for first in range(classes):
                total = score[row, first]  # so far, of its pairs with the classes before it
                for second in range(first + 1, classes):
                    total += value[0]
                    score[row, second] -= value[0]
                    value += 1
                score[row, first] = wins[first] + total / (3 * (fabs(total) + 1))
    return scores


cdef inline Py_ssize_t outright_winner(const double* values, Py_ssize_t classes, double error) noexcept nogil:
    """The class that surely beats all the others, or -1. Only the last one standing in a knock-out can."""
    cdef Py_ssize_t champion = 0
    cdef Py_ssize_t rival
    cdef bint is_sure = True
    for rival in range(1, classes):
        champion = champion if values[pair_of(champion, rival, classes)] > 0 else rival
    for rival in range(champion):
        is_sure &= values[pair_of(rival, champion, classes)] <= -error
    for rival in range(champion + 1, classes):
        is_sure &= values[pair_of(champion, rival, classes)] > error
    return champion if is_sure else -1


cdef void count_votes(const double* value, Py_ssize_t classes, double error, int* wins, int* hopes) noexcept nogil:
    """Count one row's votes: in `wins` those that a class is sure of, and in `hopes` those that it might get."""
    cdef Py_ssize_t first, second
    cdef int won, lost  # 0 or 1, which lets the inner loop be vectorised
    cdef int first_wins, first_hopes
    for first in range(classes):
        wins[first] = hopes[first] = 0
    for first in range(classes):
        first_wins = first_hopes = 0
        for second in range(first + 1, classes):
            won = value[0] > error
            lost = value[0] <= -error
            first_wins += won
            first_hopes += 1 - lost
            wins[second] += lost
            hopes[second] += 1 - won
            value += 1
        wins[first] += first_wins
        hopes[first] += first_hopes


cdef inline Py_ssize_t first_largest(const int* counts, Py_ssize_t classes) noexcept nogil:
    cdef Py_ssize_t best = 0
    cdef Py_ssize_t k
    for k in range(1, classes):
        best = k if counts[k] > counts[best] else best
    return best


cdef inline Py_ssize_t count_at_least(const int* counts, Py_ssize_t classes, int least) noexcept nogil:
    cdef Py_ssize_t found = 0
    cdef Py_ssize_t k
    for k in range(classes):
        found += counts[k] >= least
    return found
