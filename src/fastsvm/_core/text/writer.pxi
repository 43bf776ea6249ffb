"""Numbers and svmlight rows as text, in any locale.

It takes no names from its siblings.
"""


def format_number(double value, int digits=0):
    """A number as C's %g gives it with that many digits or, for 0, as the shortest text that reads back exactly."""
    cdef char* text = PyOS_double_to_string(value, c'g' if digits else c'r', digits, 0, NULL)
    try:
        return text.decode()
    finally:
        PyMem_Free(text)


def format_rows(list heads, const int64_t[::1] starts, const int64_t[::1] indices, const double[::1] values,
                int digits=0, str ending="\n"):
    """The lines of a CSR matrix's rows: each row's head, and then its non-zero entries."""
    cdef Py_ssize_t row, k
    cdef list words = []
    for row in range(len(heads)):
        words.append(heads[row])
        for k in range(starts[row], starts[row + 1]):
            if values[k] != 0:
                words.append(f" {indices[k]}:{format_number(values[k], digits)}")
        words.append(ending)
    return "".join(words).encode()
