"""The losses of losses.pxd, for arrays."""

import numpy as np


def measure_margins(Loss loss, const double[::1] margins):
    """An array of (2, margins): the values, and the derivatives."""
    result = np.empty((2, margins.shape[0]))
    cdef double[:, ::1] out = result
    cdef Measure found
    cdef Py_ssize_t k
    with nogil:
        for k in range(margins.shape[0]):
            found = measure(loss, 1, margins[k], 0) if margins[k] == margins[k] else Measure(margins[k], margins[k])
            out[0, k], out[1, k] = found.value, found.slope
    return result
