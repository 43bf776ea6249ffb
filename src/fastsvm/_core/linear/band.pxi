"""The quadratic model of the L1 solver, as its coordinate descent reads it.

Its Hessian is A'A, where A has only the band's rows, each times the root of its curvature. On nearly separable data
those are few, so the columns of A that are in play are copied out once for each model.

It takes Design from design.pxi, and Hinges from hinges.pxi.
"""


@cython.final
@cython.internal
cdef class BandColumns:
    cdef Design columns  # the transposed design
    cdef MatrixView A  # how `views` are read: in float64, with a feature for each row of the band
    cdef RowView* views  # (weights,): set for the live ones
    cdef Buffer by_weight, by_row, entries
    cdef Py_ssize_t* places  # (rows,): each one's place in the band, or -1
    cdef double* roots  # (band,)

    def __init__(self, Design columns):
        self.columns = columns
        self.by_weight = Buffer()
        self.by_row = Buffer()
        self.entries = Buffer()
        self.views = <RowView*>self.by_weight.reserve(columns.rows * sizeof(RowView))
        self.roots = <double*>self.by_row.reserve(columns.features * (sizeof(double) + sizeof(Py_ssize_t)))
        self.places = <Py_ssize_t*>(self.roots + columns.features)
        self.A = columns.X
        self.A.ops = self.A.wide
        self.A.is_single = False
        self.A.constant = 0

    cdef int take(self, Hinges term, const Py_ssize_t* live, Py_ssize_t count) except -1 nogil:
        """Copy those weights' columns, on the term's band as it is now."""
        cdef Py_ssize_t band = term.list_curved()
        cdef Py_ssize_t k
        self.A.features = band
        for k in range(self.columns.features):
            self.places[k] = -1
        for k in range(band):
            self.places[term.listed[k]] = k
            self.roots[k] = sqrt(term.factors[k])
        if self.columns.X.columns == NULL:
            return self.copy_dense(term.listed, live, count)
        return self.copy_sparse(live, count)

    cdef int copy_dense(self, const Py_ssize_t* rows, const Py_ssize_t* live, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t band = self.A.features
        cdef double* values = <double*>self.entries.reserve(count * band * sizeof(double))
        cdef Py_ssize_t weight, k
        cdef RowView column
        for weight in live[:count]:
            column = view_row(&self.columns.X, weight)
            for k in range(band):
                values[k] = self.roots[k] * value_at(&self.columns.X, column, rows[k])
            self.views[weight] = RowView(<char*>values, NULL, band)
            values += band
        return 0

    cdef int copy_sparse(self, const Py_ssize_t* live, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t room = 0
        cdef Py_ssize_t weight, k, place, kept
        cdef RowView column
        for weight in live[:count]:
            room += view_row(&self.columns.X, weight).length
        cdef double* values = <double*>self.entries.reserve(room * (sizeof(double) + sizeof(int32_t)))
        cdef int32_t* places = <int32_t*>(values + room)
        for weight in live[:count]:
            column = view_row(&self.columns.X, weight)
            kept = 0
            for k in range(column.length):
                place = self.places[column.columns[k]]
                if place >= 0:
                    values[kept] = self.roots[place] * value_at(&self.columns.X, column, k)
                    places[kept] = <int32_t>place
                    kept += 1
            self.views[weight] = RowView(<char*>values, places, kept)
            values += kept
            places += kept
        return 0

    cdef inline double squares(self, Py_ssize_t weight) noexcept nogil:
        return self.A.ops.row_squares(self.views[weight].values, self.views[weight].length)
