"""The one definition of each loss, for a target y and a prediction f. A classifier's y is 1 or -1.

It needs no sibling.
"""

cpdef enum Loss:
    HINGE, SQUARED_HINGE, PERCEPTRON, LOG_LOSS, SIGMOID_SQUARED, MODIFIED_HUBER, ZERO_ONE,
    SQUARED_ERROR, HUBER, EPSILON_INSENSITIVE, SQUARED_EPSILON_INSENSITIVE


cdef struct LossValue:
    double value
    double slope  # with respect to f


cdef inline LossValue of_margin(Loss loss, double m) noexcept nogil:
    cdef double shortfall = (0 if loss == PERCEPTRON else 1) - m
    if loss == HINGE or loss == PERCEPTRON:
        return LossValue(max(shortfall, 0.0), -1 if shortfall >= 0 else 0)
    if loss == MODIFIED_HUBER and m < -1:
        return LossValue(-4 * m, -4)
    if loss == SQUARED_HINGE or loss == MODIFIED_HUBER:
        return LossValue(shortfall * shortfall, -2 * shortfall) if shortfall > 0 else LossValue(0, 0)
    if loss == ZERO_ONE:
        return LossValue(m <= 0, 0)
    cdef double small = exp(-fabs(m))  # cannot overflow
    cdef double miss = (small if m > 0 else 1) / (1 + small)  # 1 - sigmoid(m)
    if loss == LOG_LOSS:
        return LossValue(max(-m, 0.0) + log1p(small), -miss)
    return LossValue(miss * miss, -2 * miss * small / ((1 + small) * (1 + small)))


cdef inline LossValue of_error(Loss loss, double error, double epsilon) noexcept nogil:
    cdef double excess = fabs(error) - epsilon
    cdef double sign = 1 if error > 0 else -1
    if loss == SQUARED_ERROR or (loss == HUBER and excess <= 0):
        return LossValue(error * error / 2, error)
    if loss == HUBER:
        return LossValue(epsilon * (excess + epsilon / 2), sign * epsilon)
    if excess <= 0:
        return LossValue(0, 0)
    return LossValue(excess, sign) if loss == EPSILON_INSENSITIVE else LossValue(excess * excess, 2 * sign * excess)


cdef inline LossValue measure(Loss loss, double y, double f, double epsilon) noexcept nogil:
    if loss >= SQUARED_ERROR:
        return of_error(loss, f - y, epsilon)
    cdef LossValue found = of_margin(loss, y * f)
    return LossValue(found.value, y * found.slope)


def measure_margins(Loss loss, const double[::1] margins):
    """An array of (2, margins): the values, and the derivatives."""
    result = np.empty((2, margins.shape[0]))
    cdef double[:, ::1] out = result
    cdef LossValue found
    cdef Py_ssize_t k
    with nogil:
        for k in range(margins.shape[0]):
            if isnan(margins[k]):
                found = LossValue(margins[k], margins[k])
            else:
                found = measure(loss, 1, margins[k], 0)
            out[0, k] = found.value
            out[1, k] = found.slope
    return result
