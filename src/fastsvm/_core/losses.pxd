# The one definition of each loss, for a target y and a prediction f. A classifier's y is 1 or -1.

from libc.math cimport exp, fabs, log1p


cpdef enum Loss:
    HINGE, SQUARED_HINGE, PERCEPTRON, LOG_LOSS, SIGMOID_SQUARED, MODIFIED_HUBER, ZERO_ONE,
    SQUARED_ERROR, HUBER, EPSILON_INSENSITIVE, SQUARED_EPSILON_INSENSITIVE


cdef struct Measure:
    double value
    double slope  # with respect to f


cdef inline Measure of_margin(Loss loss, double m) noexcept nogil:
    cdef double small, miss, short = (0 if loss == PERCEPTRON else 1) - m
    if loss == HINGE or loss == PERCEPTRON:
        return Measure(max(short, 0.0), -1 if short >= 0 else 0)
    if loss == MODIFIED_HUBER and m < -1:
        return Measure(-4 * m, -4)
    if loss == SQUARED_HINGE or loss == MODIFIED_HUBER:
        return Measure(short * short, -2 * short) if short > 0 else Measure(0, 0)
    if loss == ZERO_ONE:
        return Measure(m <= 0, 0)
    small = exp(-fabs(m))  # cannot overflow
    miss = (small if m > 0 else 1) / (1 + small)  # 1 - sigmoid(m)
    if loss == LOG_LOSS:
        return Measure(max(-m, 0.0) + log1p(small), -miss)
    return Measure(miss * miss, -2 * miss * small / ((1 + small) * (1 + small)))


cdef inline Measure of_error(Loss loss, double error, double epsilon) noexcept nogil:
    cdef double excess = fabs(error) - epsilon, sign = 1 if error > 0 else -1
    if loss == SQUARED_ERROR or (loss == HUBER and excess <= 0):
        return Measure(error * error / 2, error)
    if loss == HUBER:
        return Measure(epsilon * (excess + epsilon / 2), sign * epsilon)
    if excess <= 0:
        return Measure(0, 0)
    return Measure(excess, sign) if loss == EPSILON_INSENSITIVE else Measure(excess * excess, 2 * sign * excess)


cdef inline Measure measure(Loss loss, double y, double f, double epsilon) noexcept nogil:
    if loss >= SQUARED_ERROR:
        return of_error(loss, f - y, epsilon)
    cdef Measure found = of_margin(loss, y * f)
    return Measure(found.value, y * found.slope)
