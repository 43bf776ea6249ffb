"""The record of a solve's rounds, which takes a fixed room however many there are. It needs no sibling."""

cdef enum:
    HISTORY_LENGTH = 128  # entries, and one more for the result
    HISTORY_FIELDS = 4


cdef struct HistoryEntry:  # a row of the arrays that Python gets
    double steps, seconds, violation, objective


@cython.final
@cython.internal
cdef class History:
    cdef HistoryEntry entries[HISTORY_LENGTH + 1]
    cdef Py_ssize_t count
    cdef Py_ssize_t spacing  # rounds between entries

    cdef void clear(self) noexcept nogil:
        self.count = 0
        self.spacing = 1

    cdef void append(self, HistoryEntry entry) noexcept nogil:
        self.entries[self.count] = entry
        self.count += 1

    cdef void offer(self, Py_ssize_t rounds, HistoryEntry entry) noexcept nogil:
        """Keep the entry if one is due after so many rounds. A full history first drops every other entry."""
        cdef Py_ssize_t k
        if self.count == HISTORY_LENGTH:
            self.count //= 2
            self.spacing *= 2
            for k in range(self.count):
                self.entries[k] = self.entries[2 * k]
        if rounds >= self.count * self.spacing:
            self.append(entry)

    cdef object as_array(self):
        array = np.empty((self.count, HISTORY_FIELDS))
        cdef double[:, ::1] rows = array
        if self.count:
            memcpy(&rows[0, 0], self.entries, self.count * sizeof(HistoryEntry))
        return array

    cdef int take_array(self, const double[:, :] rows) except -1:
        cdef Py_ssize_t k
        self.count = 0
        for k in range(rows.shape[0]):
            self.append(HistoryEntry(rows[k, 0], rows[k, 1], rows[k, 2], rows[k, 3]))
        return 0
