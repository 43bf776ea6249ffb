cdef extern from "runtime/platform.h" nogil:
    enum:
        SPARE_ROOM

    Py_ssize_t atomic_read(Py_ssize_t* at)
    Py_ssize_t atomic_swap(Py_ssize_t* at, Py_ssize_t value)
    Py_ssize_t atomic_add(Py_ssize_t* at, Py_ssize_t amount)
    bint atomic_replace(Py_ssize_t* at, Py_ssize_t old, Py_ssize_t value)
    int lowest_bit(uint64_t word)
    void prefetch(const void* at)
    void add_scaled_pair(double* sums, double x, const double* w)
    void spin_pause()
    double monotonic_seconds()
    void advise_huge_pages(void* start, size_t bytes)
    void* allocate_aligned(size_t alignment, size_t bytes)
    void free_aligned(void* data)
