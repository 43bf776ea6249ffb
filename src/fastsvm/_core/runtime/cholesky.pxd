cdef enum:
    UPDATE_ROWS = 256  # the most rows in one rank update


cdef class Cholesky:
    cdef const simd_ops* ops
    cdef str isa
    cdef readonly Team team
    cdef Buffer columns, workspace, floors

    cdef int solve_in_place(self, double* H, Py_ssize_t size, double* x) except -1 nogil
    cdef int factorise(self, double* H, Py_ssize_t size, Py_ssize_t stride, const double* least) except -1 nogil
    cdef int update(self, double* H, const double* A, const double* weights, Py_ssize_t size, Py_ssize_t depth,
                    Py_ssize_t stride) except -1 nogil
