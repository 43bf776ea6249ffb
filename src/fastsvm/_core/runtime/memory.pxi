"""Reusable native memory. It needs no sibling."""

cdef enum:
    CACHE_LINE = 64
    HUGE_PAGE = 2 << 20
    MOST_SPARE = 256 << 20


@cython.final
cdef class Buffer:
    """Aligned bytes that are kept between uses, because fresh pages are expensive."""

    def __dealloc__(self):
        free_aligned(self.data)

    cdef void* reserve(self, Py_ssize_t size) except NULL nogil:
        """Room for `size` bytes. The contents survive only if there already was room."""
        if self.data != NULL and size <= self.capacity:
            return self.data
        cdef Py_ssize_t roomy = size + SPARE_ROOM * min(size, <Py_ssize_t>MOST_SPARE)
        free_aligned(self.data)
        self.data = allocate(roomy)
        self.capacity = roomy
        if self.data == NULL:
            self.data = allocate(size)
            self.capacity = size
        if self.data == NULL:
            with gil:
                raise MemoryError(f"Could not allocate {size:,} bytes.")
        return self.data


cdef void* allocate(Py_ssize_t size) noexcept nogil:
    cdef bint is_huge = size >= 2 * HUGE_PAGE
    cdef void* data = allocate_aligned(HUGE_PAGE if is_huge else CACHE_LINE, max(size, <Py_ssize_t>1))
    if is_huge and data != NULL:
        advise_huge_pages(data, size)
    return data
