"""Lines of the svmlight format, `label [qid:n] index:value ... [# comment]`, in any locale.

It takes no names from its siblings.
"""

cdef extern from "text/decimal.h" nogil:
    enum:
        LARGEST_EXACT_POWER
    double scale_decimal(uint64_t digits, int power)

cdef enum:  # the columns of a Parser's `by_row`
    LINE_NUMBER
    QUERY
    LABELS_END
    ENTRIES_END
    ROW_FIELDS

cdef enum:
    LARGEST_EXPONENT = 100000000  # counting stops here, so that it cannot overflow
    BYTES_PER_TALLY = 240  # few enough for a byte to count them


class LineError(ValueError):
    """A line cannot be read. The arguments are its number and what is wrong with it."""


cdef inline bint is_digit(char c) noexcept nogil:
    return c'0' <= c <= c'9'


cdef inline bint is_sign(char c) noexcept nogil:
    return c == c'-' or c == c'+'


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c' ' or c == c'\t' or c == c'\v' or c == c'\f'


cdef inline bint ends_line(char c) noexcept nogil:
    return c == c'\n' or c == c'\r' or c == c'#'


cdef inline bint ends_word(char c) noexcept nogil:
    return is_blank(c) or ends_line(c)


cdef inline bint ends_number(char c, bint in_list) noexcept nogil:
    return ends_word(c) or (in_list and c == c',')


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
    cdef int64_t[:, ::1] by_row  # (rows, ROW_FIELDS)

    def __init__(self, Py_ssize_t leading, Py_ssize_t largest_index, bint wants_finite, Py_ssize_t first_line=1):
        self.leading = leading
        self.largest_index = largest_index
        self.wants_finite = wants_finite
        self.line = first_line

    def parse(self, bytes block):
        """Returns the labels, `by_row`, the indices and the values. The block must end with a line break."""
        cdef const char* start = block
        cdef const char* end = start + len(block)
        cdef Marks marks
        if not block.endswith((b"\n", b"\r")):
            raise ValueError("The block does not end with a line break.")
        with nogil:
            marks = count_marks(start, end - start)
        cdef Py_ssize_t most_labels = min(marks.breaks * max(self.leading, 1) + marks.commas, len(block) // 2)
        labels = np.empty(most_labels + 1)
        by_row = np.empty((marks.breaks, ROW_FIELDS), np.int64)
        indices = np.empty(marks.colons + 1, np.int32)
        values = np.empty(marks.colons + 1)
        self.labels = labels
        self.by_row = by_row
        self.indices = indices
        self.values = values
        self.at = start
        self.rows = 0
        self.label_count = 0
        self.entries = 0
        with nogil:
            while self.at < end:
                self.read_line()
        return labels[:self.label_count], by_row[:self.rows], indices[:self.entries], values[:self.entries]

    cdef int read_line(self) except -1 nogil:
        if not ends_line(self.skip_blanks()):
            self.read_labels()
            self.by_row[self.rows, LINE_NUMBER] = self.line
            self.by_row[self.rows, QUERY] = self.read_query()
            self.read_entries()
            self.by_row[self.rows, LABELS_END] = self.label_count
            self.by_row[self.rows, ENTRIES_END] = self.entries
            self.rows += 1
        while self.at[0] != c'\n' and self.at[0] != c'\r':
            self.at += 1
        self.at += 2 if self.at[0] == c'\r' and self.at[1] == c'\n' else 1
        self.line += 1
        return 0

    cdef inline char skip_blanks(self) noexcept nogil:
        """Move to the next character that is not blank, and return it."""
        while is_blank(self.at[0]):
            self.at += 1
        return self.at[0]

    cdef int read_labels(self) except -1 nogil:
        cdef Py_ssize_t _k
        if self.leading == 0:
            return self.read_label_list()
        for _k in range(self.leading):
            self.skip_blanks()
            self.add_label(False)
        return 0

    cdef int read_label_list(self) except -1 nogil:
        cdef const char* ahead = self.at
        while not ends_word(ahead[0]) and ahead[0] != c':':
            ahead += 1
        if ahead[0] == c':':  # the row has no labels
            return 0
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
        """Read `qid:n` and return n, or INT64_MIN if the row has none."""
        cdef int64_t query = 0
        if not (self.skip_blanks() == c'q' and strncmp(self.at, b"qid:", 4) == 0):
            return INT64_MIN
        cdef const char* word = self.at
        cdef bint is_negative = word[4] == c'-'
        cdef const char* first_digit = word + 5 if is_negative else word + 4
        self.at = first_digit
        while is_digit(self.at[0]) and query <= (INT64_MAX - (self.at[0] - c'0')) // 10:
            query = 10 * query + (self.at[0] - c'0')
            self.at += 1
        if self.at == first_digit or not ends_word(self.at[0]):
            self.fail(word, "{} is not qid: and a whole number of 64 bits")
        return -query if is_negative else query

    cdef int read_entries(self) except -1 nogil:
        cdef Py_ssize_t index = -1
        cdef double value
        while not ends_line(self.skip_blanks()):
            index = self.read_index(index)
            self.skip_blanks()  # as svm-train does
            value = self.read_number(False, "value")
            self.indices[self.entries] = index
            self.values[self.entries] = value
            self.entries += 1
        return 0

    cdef inline Py_ssize_t read_index(self, Py_ssize_t last) except -1 nogil:
        """Read `index:`, which must be above the `last` one."""
        cdef const char* word = self.at
        cdef const char* first_digit = word + 1 if word[0] == c'+' else word
        cdef const char* at = first_digit
        cdef Py_ssize_t index = 0
        while is_digit(at[0]):
            index = min(10 * index + (at[0] - c'0'), self.largest_index + 1)
            at += 1
        if at[0] != c':' or at == first_digit:
            self.fail(word, "Invalid index: {} is not index:value, with a whole number from 0 first")
        if index > self.largest_index:
            self.fail(word, "the index of {} is above the limit of {limit:,}")
        if index <= last:
            self.fail(word, "the index of {} does not rise. Feature indices should be sorted and unique")
        self.at = at + 1
        return index

    cdef inline double read_number(self, bint in_list, const char* what) except? -1 nogil:
        """Read a number, as digits * 10^power where that is exact. In a list, a comma may end it."""
        cdef bint is_negative = self.at[0] == c'-'
        cdef const char* first = self.at + is_sign(self.at[0])  # without a branch, since signs are unpredictable
        cdef uint64_t digits = 0
        cdef Py_ssize_t power = 0
        cdef bint is_exact = True
        cdef const char* at = read_digits(first, &digits, &is_exact)
        cdef bint has_digits = at > first
        if at[0] == c'.':
            first = at + 1
            at = read_digits(first, &digits, &is_exact)
            power = first - at
            has_digits = has_digits or at > first
        if at[0] == c'e' or at[0] == c'E':
            at = add_exponent(at, &power)
        cdef bint is_in_range = -LARGEST_EXACT_POWER <= power <= LARGEST_EXACT_POWER
        if not (has_digits and is_exact and is_in_range and ends_number(at[0], in_list)):
            return self.read_unusual_number(in_list, what)
        cdef double size = scale_decimal(digits, power) if digits and power else <double>digits
        self.at = at
        return -size if is_negative else size

    cdef double read_unusual_number(self, bint in_list, const char* what) except? -1 with gil:
        """Read a number by Python's `float`, which takes any length, and nan and inf."""
        cdef const char* word = self.at
        while not ends_number(self.at[0], in_list):
            self.at += 1
        text = word[:self.at - word]
        try:
            value = float(text.replace(b"_", b"?"))  # Python alone allows 1_000
        except ValueError:
            problem = f"the {what.decode()} {quoted(text)} is not a number (could not convert string to float)"
            if b"," in text:
                problem += ". Numbers need a decimal point, not a comma"
            raise LineError(self.line, problem) from None
        if self.wants_finite and not isfinite(value):
            raise LineError(self.line, f"the {what.decode()} {quoted(text)} is not a finite number")
        return value

    cdef int fail(self, const char* word, const char* problem) except -1 with gil:
        """Raise a LineError, with the word in place of the {} in `problem`."""
        cdef const char* end = word
        while not ends_word(end[0]):
            end += 1
        raise LineError(self.line, problem.decode().format(quoted(word[:end - word]), limit=self.largest_index))


cdef inline const char* read_digits(const char* at, uint64_t* digits, bint* is_exact) noexcept nogil:
    """Append the digits at `at` to `digits`, and return their end. `is_exact` is cleared if they might overflow."""
    cdef uint64_t total = digits[0]
    cdef bint fits = is_exact[0]
    while is_digit(at[0]):
        fits &= total < 1000000000000000000ULL
        total = 10 * total + (at[0] - c'0')
        at += 1
    digits[0] = total
    is_exact[0] = fits
    return at


cdef inline const char* add_exponent(const char* letter, Py_ssize_t* power) noexcept nogil:
    """Add an exponent such as e-5 to `power`, and return its end. If no digit follows, that is the letter itself."""
    cdef const char* at = letter + 2 if is_sign(letter[1]) else letter + 1
    cdef Py_ssize_t exponent = 0
    if not is_digit(at[0]):
        return letter
    while is_digit(at[0]):
        exponent = min(10 * exponent + (at[0] - c'0'), <Py_ssize_t>LARGEST_EXPONENT)
        at += 1
    power[0] += -exponent if letter[1] == c'-' else exponent
    return at


cdef struct Marks:
    Py_ssize_t breaks
    Py_ssize_t colons
    Py_ssize_t commas


cdef Marks count_marks(const char* text, Py_ssize_t size) noexcept nogil:
    """Count the characters that bound a block's numbers of rows, entries and labels."""
    cdef Marks total = Marks(0, 0, 0)
    cdef unsigned char breaks, colons, commas  # bytes, so that the loop is vectorised
    cdef Py_ssize_t start = 0
    cdef Py_ssize_t k
    while start < size:
        breaks = colons = commas = 0
        for k in range(start, min(start + BYTES_PER_TALLY, size)):
            breaks += (text[k] == c'\n') | (text[k] == c'\r')
            colons += text[k] == c':'
            commas += text[k] == c','
        total.breaks += breaks
        total.colons += colons
        total.commas += commas
        start += BYTES_PER_TALLY
    return total


cdef str quoted(bytes text):
    return repr(text[:40].decode(errors="replace") + ("..." if len(text) > 40 else ""))
