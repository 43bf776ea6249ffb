"""A linear kernel's weights: each pair's weighted sum of support vectors.

Needs Layout, count_pairs, pair_of and coefficients_against from layout.pxi.
"""

cdef enum:
    FEATURES_AT_ONCE = 2048


cdef struct Collapsing:
    Layout layout
    const simd_ops* ops
    const double* vectors  # (support, features)
    const double* centre  # (features,)
    double* normals  # (pairs, features)
    double* scratch  # (threads, FEATURES_AT_ONCE)
    Py_ssize_t features


def collapse(const double[:, ::1] vectors, const double[::1] centre, const double[:, ::1] coefficients,
             const Py_ssize_t[::1] starts, str isa, Team team):
    """For each pair, the weighted sum of the centred vectors. Not by BLAS, whose rounding depends on its threads."""
    cdef Py_ssize_t classes = starts.shape[0] - 1
    cdef Py_ssize_t support = vectors.shape[0]
    cdef Py_ssize_t features = vectors.shape[1]
    normals = np.zeros((count_pairs(classes), features))
    if support == 0:
        return normals
    cdef double[:, ::1] out = normals
    cdef double[::1] scratch = np.empty(team.size * FEATURES_AT_ONCE)
    cdef Layout layout = Layout(&coefficients[0, 0], &starts[0], classes, support)
    cdef Collapsing job = Collapsing(layout, find_isa(isa).float64, &vectors[0, 0], &centre[0], &out[0, 0],
                                     &scratch[0], features)
    cdef double nanoseconds_each = 0.3 * classes * support * FEATURES_AT_ONCE
    with nogil:
        team.run(collapse_features, &job, pieces(features, FEATURES_AT_ONCE), nanoseconds_each)
    return normals


cdef void collapse_features(void* context, Py_ssize_t item, Py_ssize_t member) noexcept nogil:
    """Add one stretch of each vector's features to the normals of its pairs."""
    cdef Collapsing job = (<Collapsing*>context)[0]
    cdef Py_ssize_t first = item * FEATURES_AT_ONCE
    cdef Py_ssize_t count = min(<Py_ssize_t>FEATURES_AT_ONCE, job.features - first)
    cdef double* centred = job.scratch + member * FEATURES_AT_ONCE
    cdef Py_ssize_t own, other, vector, k, pair
    cdef double weight
    for own in range(job.layout.classes):
        for vector in range(job.layout.starts[own], job.layout.starts[own + 1]):
            for k in range(count):
                centred[k] = job.vectors[vector * job.features + first + k] - job.centre[first + k]
            for other in range(job.layout.classes):
                weight = 0 if other == own else coefficients_against(&job.layout, own, other)[vector]
                if weight != 0:
                    pair = pair_of(min(own, other), max(own, other), job.layout.classes)
                    job.ops.row_add(centred, weight, job.normals + pair * job.features + first, count)


cdef struct Accumulator:  # one pair's sum of sparse vectors
    const double* values  # the vectors, as CSR's arrays
    const Py_ssize_t* columns
    const Py_ssize_t* starts
    double* sums  # (features,)
    uint64_t* touched  # a bit for each feature


def collapse_sparse(const double[::1] values, const Py_ssize_t[::1] columns, const Py_ssize_t[::1] row_starts,
                    Py_ssize_t features, const double[:, ::1] coefficients, const Py_ssize_t[::1] starts):
    """For each pair, the weighted sum of sparse vectors. Both are CSR's arrays, with each row's columns in order."""
    cdef Py_ssize_t classes = starts.shape[0] - 1
    cdef Py_ssize_t pairs = count_pairs(classes)
    cdef Layout layout = Layout(&coefficients[0, 0], &starts[0], classes, coefficients.shape[1])

    cdef Py_ssize_t room = 1 + min((classes - 1) * values.shape[0], pairs * features)  # `drain` writes one ahead
    out_values = np.empty(room)
    out_columns = np.empty(room, np.intp)
    out_starts = np.zeros(pairs + 1, np.intp)
    cdef double[::1] value = out_values
    cdef Py_ssize_t[::1] column = out_columns
    cdef Py_ssize_t[::1] start = out_starts

    cdef double[::1] sums = np.zeros(features)
    cdef uint64_t[::1] touched = np.zeros(pieces(features, 64), np.uint64)
    cdef Accumulator total = Accumulator(&values[0], &columns[0], &row_starts[0], &sums[0], &touched[0])
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t first, second
    with nogil:
        for first in range(classes):
            for second in range(first + 1, classes):
                add_vectors(&total, &layout, first, second)
                add_vectors(&total, &layout, second, first)
                count += drain(&total, touched.shape[0], &value[count], &column[count])
                start[pair_of(first, second, classes) + 1] = count
    return out_values[:count].copy(), out_columns[:count], out_starts


cdef void add_vectors(const Accumulator* total, const Layout* layout, Py_ssize_t own, Py_ssize_t other) noexcept nogil:
    """Add the vectors of the class `own`, with their weights in its pair with `other`."""
    cdef Py_ssize_t vector, k, column
    cdef double weight
    for vector in range(layout.starts[own], layout.starts[own + 1]):
        weight = coefficients_against(layout, own, other)[vector]
        if weight == 0:
            continue
        for k in range(total.starts[vector], total.starts[vector + 1]):
            column = total.columns[k]
            total.sums[column] += weight * total.values[k]
            total.touched[column >> 6] |= <uint64_t>1 << (column & 63)


cdef Py_ssize_t drain(const Accumulator* total, Py_ssize_t words, double* values, Py_ssize_t* columns) noexcept nogil:
    """Move out the sums that are not zero, and return their count."""
    cdef Py_ssize_t count = 0
    cdef Py_ssize_t word, column
    for word in range(words):
        while total.touched[word]:
            column = 64 * word + lowest_bit(total.touched[word])
            total.touched[word] &= total.touched[word] - 1
            values[count] = total.sums[column]
            columns[count] = column
            total.sums[column] = 0
            count += values[count] != 0
    return count
