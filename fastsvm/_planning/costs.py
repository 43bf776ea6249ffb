"""What work costs, and how much of it is worth doing.

A cost is in rough nanoseconds on one core, counted from the job's shape. It never comes from a clock or from the
number of threads, so a model's bits depend on neither.
"""

from typing import NamedTuple

from fastsvm._runtime.arrays import Data, Floats, Indices

PROBLEM_SET_UP = 4e3
FIT_SET_UP = 400e3  # its Python
WARM_FOLD_SET_UP = 100e3
USUAL_PASSES = 10  # over the rows, for a linear problem that is not hard
CENTRE_VALUES = 1 << 16  # in the sample whose median is the centre
HOPELESS_ERROR = 0.5  # a larger bound would send most rows to float64 anyway, since margins are 1
BEARABLE_ERROR = 0.4  # the rows that a larger one sends there cost what integers save


class Shape(NamedTuple):
    rows: int
    features: int
    length: float  # the values that a row stores

    @property
    def kernel_value(self) -> float:
        """The cost of one kernel value, in float64."""
        return (20 + self.length) / 30


def shape_of(X: Data) -> Shape:
    """The shape of dense or sparse rows. A sparse matrix's `size` is its count of stored values."""
    return Shape(X.shape[0], X.shape[1], X.size / max(X.shape[0], 1))


def product_cost(columns: int, values: int) -> float:
    """The cost of multiplying rows that store so many values by so many columns of weights."""
    return values * (0.4 + columns / 30)


def expansion_cost(vectors: int, kernel_value: float, columns: int) -> float:
    """The cost of one row's prediction."""
    return vectors * kernel_value / 2 + 3 * columns


def dual_cost(sizes: Indices, kernel_value: float) -> float:
    """The cost of solving problems with these counts of variables."""
    return sum_of_squares(sizes) * (kernel_value + 1) + PROBLEM_SET_UP * len(sizes)


def plain_fold_cost(shape: Shape, sizes: Indices) -> float:
    """The cost of a whole fit, from its checks to its model."""
    return FIT_SET_UP + dual_cost(sizes, shape.kernel_value)


def warm_fold_costs(sizes: Indices) -> Floats:
    """The cost of solving each of these problems again without one row, from its solution."""
    return WARM_FOLD_SET_UP + 200.0 * sizes


def linear_cost(shape: Shape, is_mapped: bool) -> float:
    """The cost of one linear problem that is not hard. Mapped rows are computed in each pass."""
    return (100 if is_mapped else 1) * USUAL_PASSES * shape.rows * (25 + shape.length)


def newton_passes(shape: Shape, classes: int, factors: int) -> float:
    """What a Hessian and so many factors of it cost, in passes of coordinate descent."""
    weights = (shape.features + 1) * classes
    factor_cost = weights**3 / 90 + 3 * weights**2
    hessian_cost = shape.rows * shape.length**2 / 40
    pass_cost = shape.rows * (20 + shape.length * classes)
    return (factors * factor_cost + hessian_cost) / pass_cost


def gentle_passes(coupling: float, is_squared: bool) -> float:
    """About the passes of coordinate descent that reach the default tol, if the rows pull on each other so much."""
    return 5 + (12 if is_squared else 5) * coupling


def sgd_cost(shape: Shape, columns: int, epochs: int) -> float:
    """The part of SGD's cost that threads can share. A descent that is not cut short takes ten epochs or more."""
    return min(epochs, 10) * shape.rows * (columns - 1) * (3 + shape.length / 3)


def centre_rows(features: int) -> int:
    """The most rows to take a median of. Sorting a number costs many times more than multiplying it."""
    rows = CENTRE_VALUES // features
    return rows if rows > 8 else 3


def most_tried_error(has_signed_sums: bool, is_narrowed: bool, bounds_rounding: bool) -> float:
    """The largest plain bound at which float32 is tried. Weighting by the kernel values may tighten it a few times,
    and a bound on the rounding to integers a few times more. Narrower arithmetic also makes a try cheap."""
    if not has_signed_sums:
        return HOPELESS_ERROR
    if bounds_rounding:
        return HOPELESS_ERROR * 100
    return HOPELESS_ERROR * (10 if is_narrowed else 4)


def sum_of_squares(sizes: Indices) -> float:
    """The sum of the squared sizes. numpy gives no integers to a BLAS, whose threads would spin beside ours."""
    return float(sizes.dot(sizes))
