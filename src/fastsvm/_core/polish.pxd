from fastsvm._core.smo cimport Outcome, Smo


cdef int polish(Smo smo, Py_ssize_t spent_steps, Outcome* outcome) except -1 nogil
