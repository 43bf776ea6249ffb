cimport cython

from fastsvm._core.cache cimport RowCache
from fastsvm._core.dual cimport GROUPS, Variable
from fastsvm._core.memory cimport Buffer
from fastsvm._core.simd cimport simd_best, simd_table, simd_variables


cdef struct Quota:  # stop at `target`, or at `enough` once `fewest_steps` are done
    double target, enough, deadline
    Py_ssize_t fewest_steps, most_steps


cdef struct Outcome:
    Py_ssize_t steps, moved, new_support
    double violation  # when the steps ended
    double gain  # in the dual objective
    double noise  # the sum of (change * roughness)^2


@cython.final
cdef class Smo:
    cdef const simd_table* table
    cdef RowCache source
    cdef Variable* variables
    cdef Py_ssize_t count, slots, stride
    cdef Py_ssize_t bounds[GROUPS + 1]
    cdef simd_variables lanes
    cdef simd_best tops[GROUPS]
    cdef double scale, least_curvature
    cdef Py_ssize_t* rows
    cdef Py_ssize_t* members
    cdef Py_ssize_t* lines  # by variable
    cdef Py_ssize_t* distinct
    cdef Py_ssize_t line_count
    cdef double* values
    cdef double* lowers
    cdef double* uppers
    cdef void** line_at
    cdef Buffer gram, vectors

    cdef int load(self, bint precise, Variable* variables, Py_ssize_t count, bint is_lazy) except -1 nogil
    cdef bint solve(self, Quota quota, Outcome* outcome) except -1 nogil
    cdef int arrange(self) except -1 nogil
    cdef void share_lines(self) noexcept nogil
    cdef void prepare(self) noexcept nogil
    cdef int fetch(self, Py_ssize_t slot) except -1 nogil
    cdef void* row(self, Py_ssize_t slot) noexcept nogil
    cdef void set_value(self, Py_ssize_t slot, double value) noexcept nogil
    cdef void shift(self, Py_ssize_t i, Py_ssize_t j, double step) noexcept nogil
    cdef double select(self, Py_ssize_t* i, Py_ssize_t* j) except -1 nogil
    cdef bint step(self, Py_ssize_t i, Py_ssize_t j, double stretch, Outcome* outcome) noexcept nogil
    cdef void write_back(self, Outcome* outcome) noexcept nogil
