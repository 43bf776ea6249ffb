"""Coordinate descent on a quadratic model with an L1 penalty."""


def lasso(Design columns, const double[::1] weights, const double[::1] pull, const double[::1] penalties,
          double[::1] w, double goal, Py_ssize_t most_sweeps, Team team):
    """Minimise sum of penalties |w| - pull'd + |A d|^2 / 2 in place, where d is the change in w.

    The rows of `columns` are the columns of A, and `weights` weigh the norm. Stops when no
    coordinate violates by more than `goal` (Yuan, Ho and Lin 2012, "An improved GLMNET").
    """
    cdef const MatrixView* X = &columns.X
    cdef Buffer memory = Buffer()
    cdef double* image = <double*>memory.reserve((X.features + 1 + 2 * columns.rows) * sizeof(double))  # weights * A d
    cdef double* curvatures = image + X.features + 1
    cdef Py_ssize_t* active = <Py_ssize_t*>(curvatures + columns.rows)
    cdef Py_ssize_t j, k, at, count = 0
    cdef double worst = INFINITY, target, change
    cdef uint64_t random_state = 0
    cdef RowView view
    with nogil:
        for k in range(X.features + 1):
            image[k] = 0
        for j in range(columns.rows):
            if w[j] != 0 or fabs(pull[j]) > 0.9 * penalties[j]:  # the rest wait for the next Newton step
                view, curvatures[j], active[count] = view_row(X, j), 1e-12, j
                for k in range(view.length):
                    curvatures[j] += weights[column_at(view, k)] * value_at(X, view, k) ** 2
                count += 1
        while worst > goal and most_sweeps > 0:
            worst, most_sweeps = 0, most_sweeps - 1
            for at in range(count):
                if at % VISITS_PER_POLL == 0:
                    team.poll()
                k = at + <Py_ssize_t>(next_uniform(&random_state) * (count - at))
                j, active[k] = active[k], active[at]
                active[at], view = j, view_row(X, j)
                target = w[j] + (pull[j] - dot(X, view, image)) / curvatures[j]
                change = target - min(max(target, -penalties[j] / curvatures[j]), penalties[j] / curvatures[j]) - w[j]
                if change != 0:
                    w[j] += change
                    worst = max(worst, fabs(change) * curvatures[j])
                    for k in range(view.length):
                        image[column_at(view, k)] += change * weights[column_at(view, k)] * value_at(X, view, k)
