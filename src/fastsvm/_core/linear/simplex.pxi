"""The multi-class hinge of Crammer and Singer 2001, "On the algorithmic implementation of multiclass
kernel-based vector machines".

With v_c = [c is not the label] + f_c - f_label, a row's loss is the largest p'v over the simplex,
and W = sum of cost x (e_label - p)'.
"""


cdef void project_row(double* v, Py_ssize_t count) noexcept nogil:
    """Onto the simplex: raise a threshold until the excesses over it sum to 1 (Michelot 1986)."""
    cdef double total, top = -INFINITY, threshold = -1
    cdef Py_ssize_t c, above, before = count + 1
    for c in range(count):
        top = max(top, v[c])
    for c in range(count):
        v[c] -= top
    while True:
        total, above = 0, 0
        for c in range(count):
            if v[c] > threshold:
                total, above = total + v[c], above + 1
        if not 0 < above < before:
            break
        threshold, before = (total - 1) / above, above
    for c in range(count):
        v[c] = max(v[c] - threshold, 0.0)


def project(double[:, ::1] V):
    """Each row onto the simplex, in place."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(V.shape[0]):
            project_row(&V[row, 0], V.shape[1])


def sweep(Design design, const Py_ssize_t[::1] order, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] labels,
          const double[::1] costs, double[:, ::1] P, double[:, ::1] W, Team team):
    """Maximise the dual over each row's p in turn (Keerthi et al. 2008). Returns each visit's gap and lead.

    The lead is how far the best v is above the next: a row with no gap and a large lead can wait.
    """
    cdef const MatrixView* X = &design.X
    cdef const double[::1] norms = design.squared_norms()
    gaps, leads = np.empty((2, order.shape[0]))
    cdef double[::1] gap = gaps, lead = leads, v = np.empty(P.shape[1])
    cdef Py_ssize_t at, k, c, classes = P.shape[1]
    cdef double top, second, mean, curvature
    cdef RowView view
    with nogil:
        for at in range(order.shape[0]):
            if at % 256 == 0:
                team.poll()
            k, top, second, mean = order[at], -INFINITY, -INFINITY, 0
            view, curvature = view_row(X, rows[k]), max(costs[k] * norms[rows[k]], 1e-100)
            for c in range(classes):
                v[c] = (c != labels[k]) + X.constant * W[X.features, c]
            add_dots(X, view, &W[0, 0], classes, classes, &v[0])
            for c in range(classes):
                top, second, mean = max(top, v[c]), max(second, min(top, v[c])), mean + P[k, c] * v[c]
                v[c] = P[k, c] + v[c] / curvature
            gap[at], lead[at] = costs[k] * (top - mean), top - second
            if top > mean:
                project_row(&v[0], classes)
                for c in range(classes):
                    P[k, c], v[c] = v[c], costs[k] * (P[k, c] - v[c])
                add_outer(X, view, &v[0], classes, &W[0, 0])
    return gaps, leads
