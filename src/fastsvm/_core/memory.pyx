"""Reusable native memory."""

cimport cython
from libc.stdlib cimport free
from posix.stdlib cimport posix_memalign

from fastsvm._core.platform cimport advise_huge_pages

cdef enum:
    CACHE_LINE = 64
    HUGE_PAGE = 2 << 20
    MOST_SPARE = 256 << 20


@cython.final
cdef class Buffer:
    """Aligned bytes that are kept between uses, because fresh pages are expensive."""

    def __dealloc__(self):
        free(self.data)

    cdef void* reserve(self, Py_ssize_t size) except NULL nogil:
        """Room for `size` bytes. The contents survive only if there already was room."""
        if self.data != NULL and size <= self.capacity:
            return self.data
        cdef bint huge = size >= HUGE_PAGE
        free(self.data)
        self.capacity = max(size + min(size, <Py_ssize_t>MOST_SPARE), <Py_ssize_t>CACHE_LINE)  # untouched pages are free
        if posix_memalign(&self.data, HUGE_PAGE if huge else CACHE_LINE, self.capacity):
            self.data = NULL
            with gil:
                raise MemoryError(f"Could not allocate {size:,} bytes.")
        if huge:
            advise_huge_pages(self.data, self.capacity)
        return self.data
