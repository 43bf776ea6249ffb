"""Lines of the svmlight format, `label [qid:n] index:value ... [# comment]`, in any locale."""

cdef extern from "text/decimal.h" nogil:
    enum:
        LARGEST_EXACT_POWER
    double scale_decimal(uint64_t digits, int power)


class LineError(ValueError):
    """Its arguments are a line's number and what is wrong with it."""


cdef inline bint is_digit(char c) noexcept nogil:
    return c'0' <= c <= c'9'


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c' ' or c == c'\t' or c == c'\v' or c == c'\f'


cdef inline bint ends_line(char c) noexcept nogil:
    return c == c'\n' or c == c'\r' or c == c'#'


cdef inline bint ends_word(char c) noexcept nogil:
    return is_blank(c) or ends_line(c)


@cython.final
cdef class Parser:
    """Reads blocks of whole lines. A line starts with `leading` numbers or, for 0, with a list of labels."""

    cdef Py_ssize_t leading, largest_index
    cdef bint wants_finite
    cdef readonly Py_ssize_t line  # the number of the next one
    cdef const char* at  # the next character
    cdef Py_ssize_t rows, label_count, entries  # read from this block so far
    cdef double[::1] labels, values
    cdef int32_t[::1] indices
    cdef int64_t[:, ::1] by_row  # the row's line, its query, and where its labels and entries end

    def __init__(self, Py_ssize_t leading, Py_ssize_t largest_index, bint wants_finite, Py_ssize_t first_line=1):
        self.leading, self.largest_index = leading, largest_index
        self.wants_finite, self.line = wants_finite, first_line

    def parse(self, bytes block):
        """Returns the labels, `by_row`, the indices and the values. The block must end with a line break."""
        cdef const char* start = block
        cdef const char* end = start + len(block)
        cdef Py_ssize_t k, lines = 0, colons = 0, commas = 0
        if not block.endswith((b"\n", b"\r")):
            raise ValueError("The block does not end with a line break.")
        with nogil:
            count_marks(start, end - start, &lines, &colons, &commas)
        k = min(lines * max(self.leading, 1) + commas, len(block) // 2)
        labels, by_row = np.empty(k + 1), np.empty((lines, 4), np.int64)
        indices, values = np.empty(colons + 1, np.int32), np.empty(colons + 1)
        self.labels, self.by_row, self.indices, self.values = labels, by_row, indices, values
        self.at, self.rows, self.label_count, self.entries = start, 0, 0, 0
        with nogil:
            while self.at < end:
                self.read_line()
        return labels[:self.label_count], by_row[:self.rows], indices[:self.entries], values[:self.entries]

    cdef int read_line(self) except -1 nogil:
        if not ends_line(self.skip_blanks()):
            self.read_labels()
            self.by_row[self.rows, 0], self.by_row[self.rows, 1] = self.line, self.read_query()
            self.read_entries()
            self.by_row[self.rows, 2], self.by_row[self.rows, 3] = self.label_count, self.entries
            self.rows += 1
        while self.at[0] != c'\n' and self.at[0] != c'\r':
            self.at += 1
        self.at += 2 if self.at[0] == c'\r' and self.at[1] == c'\n' else 1
        self.line += 1
        return 0

    cdef inline char skip_blanks(self) noexcept nogil:
        while is_blank(self.at[0]):
            self.at += 1
        return self.at[0]

    cdef int read_labels(self) except -1 nogil:
        cdef const char* ahead = self.at
        cdef Py_ssize_t _k
        for _k in range(self.leading):
            self.skip_blanks()
            self.add_label(False)
        while self.leading == 0 and not ends_word(ahead[0]) and ahead[0] != c':':
            ahead += 1
        if self.leading == 0 and ahead[0] != c':':  # a row may have no labels
            self.add_label(True)
            while self.at[0] == c',':
                self.at += 1
                self.skip_blanks()
                self.add_label(True)
        return 0

    cdef int add_label(self, bint in_list) except -1 nogil:
        cdef double label = self.read_number(in_list, "label")
        self.labels[self.label_count] = label
        self.label_count += 1
        return 0

    cdef int64_t read_query(self) except? -1 nogil:
        """INT64_MIN if there is none."""
        cdef const char* word
        cdef int64_t query = 0, sign
        if not (self.skip_blanks() == c'q' and strncmp(self.at, b"qid:", 4) == 0):
            return INT64_MIN
        word, sign = self.at, -1 if self.at[4] == c'-' else 1
        self.at += 4 + (sign < 0)
        while is_digit(self.at[0]) and query <= (INT64_MAX - (self.at[0] - c'0')) // 10:
            query = 10 * query + (self.at[0] - c'0')
            self.at += 1
        if not (is_digit((self.at - 1)[0]) and ends_word(self.at[0])):
            self.fail(word, "{} is not qid: and a whole number of 64 bits")
        return sign * query

    cdef int read_entries(self) except -1 nogil:
        cdef const char* word
        cdef const char* at
        cdef Py_ssize_t index, last = -1
        cdef double value
        while not ends_line(self.skip_blanks()):
            word, at, index = self.at, self.at + (self.at[0] == c'+'), 0
            while is_digit(at[0]):
                index = min(10 * index + (at[0] - c'0'), self.largest_index + 1)
                at += 1
            if at[0] != c':' or at == word + (word[0] == c'+'):
                self.fail(word, "Invalid index: {} is not index:value, with a whole number from 0 first")
            if index > self.largest_index:
                self.fail(word, "the index of {} is above the limit of {limit:,}")
            if index <= last:
                self.fail(word, "the index of {} does not rise. Feature indices should be sorted and unique")
            self.at = at + 1
            self.skip_blanks()  # as svm-train does
            value = self.read_number(False, "value")
            self.indices[self.entries], self.values[self.entries], last = index, value, index
            self.entries += 1
        return 0

    cdef inline double read_number(self, bint in_list, const char* what) except? -1 nogil:
        cdef const char* at = self.at + (self.at[0] == c'-' or self.at[0] == c'+')
        cdef const char* first = at
        cdef uint64_t digits = 0
        cdef Py_ssize_t power = 0, exponent = 0
        cdef bint is_exact = True, has_digits
        at = read_digits(at, &digits, &is_exact)
        has_digits = at > first
        if at[0] == c'.':
            first = at + 1
            at = read_digits(first, &digits, &is_exact)
            power, has_digits = first - at, has_digits or at > first
        if (at[0] == c'e' or at[0] == c'E') and is_digit(at[1 + (at[1] == c'-' or at[1] == c'+')]):
            first, at = at + 1, at + 1 + (at[1] == c'-' or at[1] == c'+')
            while is_digit(at[0]):
                exponent, at = min(10 * exponent + (at[0] - c'0'), 100000000), at + 1
            power += -exponent if first[0] == c'-' else exponent
        if not (has_digits and is_exact and -LARGEST_EXACT_POWER <= power <= LARGEST_EXACT_POWER
                and (ends_word(at[0]) or (in_list and at[0] == c','))):
            return self.read_unusual_number(in_list, what)
        cdef double size = scale_decimal(digits, power) if digits and power else <double>digits
        first, self.at = self.at, at
        return -size if first[0] == c'-' else size

    cdef double read_unusual_number(self, bint in_list, const char* what) except? -1 with gil:
        cdef const char* word = self.at
        while not (ends_word(self.at[0]) or (in_list and self.at[0] == c',')):
            self.at += 1
        text = word[:self.at - word]
        try:
            value = float(text.replace(b"_", b"?"))
        except ValueError:
            hint = ". Numbers need a decimal point, not a comma" if b"," in text else ""
            hint = f" (could not convert string to float){hint}"
            raise LineError(self.line, f"the {what.decode()} {quoted(text)} is not a number{hint}") from None
        if self.wants_finite and not isfinite(value):
            raise LineError(self.line, f"the {what.decode()} {quoted(text)} is not a finite number")
        return value

    cdef int fail(self, const char* word, const char* problem) except -1 with gil:
        cdef const char* end = word
        while not ends_word(end[0]):
            end += 1
        raise LineError(self.line, problem.decode().format(quoted(word[:end - word]), limit=self.largest_index))


cdef inline const char* read_digits(const char* at, uint64_t* digits, bint* is_exact) noexcept nogil:
    cdef uint64_t total = digits[0]
    cdef bint fits = is_exact[0]
    while is_digit(at[0]):
        fits &= total < 1000000000000000000ULL
        total, at = 10 * total + (at[0] - c'0'), at + 1
    digits[0], is_exact[0] = total, fits
    return at


cdef void count_marks(const char* text, Py_ssize_t size, Py_ssize_t* lines, Py_ssize_t* colons,
                      Py_ssize_t* commas) noexcept nogil:
    cdef unsigned char breaks, pairs, lists  # bytes, so that the loop is vectorised
    cdef Py_ssize_t start, k
    for start in range(0, size, 240):
        breaks = pairs = lists = 0
        for k in range(start, min(start + 240, size)):
            breaks += (text[k] == c'\n') | (text[k] == c'\r')
            pairs += text[k] == c':'
            lists += text[k] == c','
        lines[0], colons[0], commas[0] = lines[0] + breaks, colons[0] + pairs, commas[0] + lists


cdef str quoted(bytes text):
    return repr(text[:40].decode(errors="replace") + ("..." if len(text) > 40 else ""))
