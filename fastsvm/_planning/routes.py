"""The choices between the routes that a job can take. docs/architecture.md describes the routes.

Each function here is one choice. An answer of False or 0 takes the plain way, which always works, and gives the same
optimum and labels. The tests and `bench.routes` list these functions, and close each route in turn.
The numbers in the costs are rough nanoseconds, from measurements.
"""

import math
from collections.abc import Callable

import numpy as np

from fastsvm._core.runtime import DEPTH
from fastsvm._planning.costs import Shape, gentle_passes, newton_passes, sum_of_squares
from fastsvm._runtime.arrays import Array, Floats, Indices

THREAD_START = 1.5e6  # to start a thread, wait for it, and warm its cache
FRESH_NUMBER = 1.5  # to write a float64 into memory that has never been touched
GRAM_SET_UP = 60e3
SHORTCUT_SET_UP = 150e3
LEFT_OUT_SET_UP = 600e3  # for each problem
TAKEOVER_SET_UP = 500e3
TAKEOVER_ROWS = 8  # packing the vectors costs what LIBSVM takes for so many rows
DUEL_SET_UP = 1e6  # for each class
DUEL_ROWS = 16  # the fewest for each class
DUEL_SPARE_ROWS = 100  # the lanes that a class's turns leave empty
SIGNED_COLUMN = 200  # a row's kernel values must cost this much for each column
LOOSE_ERROR = 0.02  # margins are 1
GRID_VALUES = 400  # in integers, they save what a row's passes cost
ROUNDED_VALUES = 2000  # the same, for rows that lose digits, and so need more passes and rechecks
LOOSEST_GRID = 6000  # units of roundoff: with more, the rechecks would cost what the integers save
READ_VALUE = 10  # what a stored kernel value costs over a fit, which picks it from memory several times
BIT_VALUES = 30  # in bits, they save what a row's short pass costs
NEWTON_STEPS = 40  # on a hinge, to the accuracy that SMO's certificate needs
NEWTON_FACTORS = 20  # of its Hessian, in a linear estimator's fit
PACKED_ROW = 64  # to pack a row for the tile costs about as much as so many of its kernel values
DUEL_TURNS = 1.6  # for a row, on average

TINY_PROBLEM = 64  # variables
LARGEST_BLOCK = 2048  # variables
SPREAD_ROWS = 32  # in a sample
FEW_PROBLEMS = 3  # more would lose too much by not sharing their blocks, should most rows be support vectors after all
LOW_SPREAD, HIGH_SPREAD = 0.15, 0.85
BATCHED_ROW_BYTES = 8_000_000  # in a problem's rows: more would fall out of the last-level cache
BATCHED_MATRIX_BYTES = 1 << 26  # in its kernel matrix, which is workspace: dropping rows would double the work
FEWEST_SHARING = 10  # classes
MANY_PROBLEMS = math.comb(FEWEST_SHARING, 2)
FEWEST_MERGED = 500  # variables
MOST_DISTINCT = 0.9  # of the rows
LARGEST_GRAM = 1 << 27  # bytes, unless the rows themselves take more
GRAM_SLICE = 512  # features: a float64 strip of so many stays in the second-level cache
FIRST_LEVEL_FEATURES = 160  # a strip with more features than this falls out of the first-level cache
LEAST_GRID_DENSITY = 0.17  # below it, skipping zeros is quicker than integers
FEW_NORMALS = 1 << 20  # numbers
FEW_ROWS = 3  # to predict: they would leave most of the SIMD lanes empty
SMALL_MODEL = 1 << 21  # numbers in the support vectors
LARGEST_CHOLESKY = 2048  # weights
LARGEST_LATE_CHOLESKY = 4200  # the same, once conjugate gradients prove slow: room for 4,096 features
FEWEST_CG_STEPS = 30  # a factor that costs no more of them is the safer way
FEWEST_PASSES = 30  # of coordinate descent, if it is worth trying at all
MOST_PASSES = 600
SMOOTH_PASSES = 60  # cost about as much as Newton's method on a squared loss with many support vectors
TRIAL_PASSES = 8  # may be all that few rows need, if C is small
SPARSE_BELOW = 0.25  # with a smaller share of non-zeros, a linear solver's passes are quicker over CSR


# Threads


def repays_threads(nanoseconds: float) -> bool:
    """Is this much work worth starting threads for? A smaller job does not even ask how many cores there are."""
    return nanoseconds > THREAD_START


def repays_workers(items: int, nanoseconds_each: float) -> bool:
    """Should these items run side by side? Each begins and ends in Python, where workers must take turns."""
    return nanoseconds_each > THREAD_START / 5 and repays_threads(items * nanoseconds_each)


# Forms of the tile


def repays_skipping_zeros(features: int, nonzeros: float) -> bool:
    """Is the sparse tile quicker than the dense one, for rows with this mean count of non-zeros?

    It loads a vector for each product, where the dense one uses a vector six times.
    """
    break_even = 0.6 if features <= FIRST_LEVEL_FEATURES else 0.35
    return nonzeros < break_even * features


def repays_index(features: int, nonzeros: float) -> bool:
    """Should rare features go to an inverted index? A strip of them all would be large, and nearly empty."""
    return features > max(FIRST_LEVEL_FEATURES, 8 * nonzeros)


def repays_matrix_unit(features: int) -> bool:
    """Are dense rows long enough for the matrix unit to save more than splitting their values costs?"""
    return features > DEPTH


def repays_grid(targets: int, sources: int) -> bool:
    """Do integers save more than the passes that look for a grid? Both grow with the features."""
    return targets * sources > GRID_VALUES * (targets + sources)


def repays_rounded_rows(targets: int, sources: int) -> bool:
    """Do integers save more than it costs to round rows that lie on no grid, and to bound what they lose?"""
    return targets * sources > ROUNDED_VALUES * (targets + sources)


def repays_integers(rows: int, features: int, total_nonzeros: int) -> bool:
    """Is a product of integers for every feature quicker than one of floats for each non-zero?"""
    return total_nonzeros >= LEAST_GRID_DENSITY * rows * features


def repays_rounding(loss: float) -> bool:
    """Do integers still pay, if rounding to them takes so many units of float32's roundoff off a product?"""
    return loss < LOOSEST_GRID


def repays_bit_passes(targets: int, sources: int) -> bool:
    """Does counting bits save more than the pass that packs them?"""
    return targets * sources > BIT_VALUES * (targets + sources)


def repays_bits(shape: Shape, has_instruction: bool) -> bool:
    """Is a count for every 32 features quicker than a product for each value that the rows store?"""
    return shape.features / 32 * (0.5 if has_instruction else 6) < shape.length


# Kernel matrices


def measures_spread(shape: Shape, sizes: Indices) -> bool:
    """Could `largest_tiny_problem` hang on the rows' spread, in a job that dwarfs a sample's kernel matrix?"""
    if FEW_PROBLEMS < len(sizes) < MANY_PROBLEMS:
        return False
    if shape.rows < 12 * SPREAD_ROWS or shape.length <= DEPTH or sizes.max() <= TINY_PROBLEM:
        return False
    return bool(sizes.min() <= shape.features // 2) or shape.rows <= shape.features


def largest_tiny_problem(features: int, problems: int, spread: float | None) -> int:
    """The most variables to solve on one float64 block. With few rows for its features, most rows are support vectors.
    Then that block costs less than float32 rows for the steps and float64 ones for the proof.

    That does not hold for rows that keep to a few directions, as spectra do. For rows that go in every direction, as
    embeddings do, it holds longer, which pays if many problems share their blocks. `spread` is `measure_spread`'s."""
    if spread is not None and spread < LOW_SPREAD and problems <= FEW_PROBLEMS:
        return TINY_PROBLEM
    holds_longer = spread is not None and spread > HIGH_SPREAD and problems >= MANY_PROBLEMS
    return min(max(TINY_PROBLEM, features // (2 if holds_longer else 4)), LARGEST_BLOCK)


def shares_gram(shape: Shape, sizes: Indices, largest_tiny: int, cache_bytes: float) -> bool:
    """Is half the whole kernel matrix, once, cheaper than the tiny problems' own blocks, and their packing?"""
    cells = shape.rows**2
    if 8 * cells > max(min(cache_bytes, LARGEST_GRAM), 8 * shape.rows * shape.length):
        return False
    if len(sizes) * shape.rows * max(shape.rows, PACKED_ROW) * shape.kernel_value < GRAM_SET_UP:
        return False
    if shape.length >= shape.rows > LARGEST_BLOCK and largest_tiny > TINY_PROBLEM:
        return True
    tiny = sizes[sizes <= largest_tiny]
    packing = sum(tiny.tolist()) * (32 * shape.kernel_value + 2 * shape.length)
    apart = sum_of_squares(tiny) * shape.kernel_value + packing
    return apart > cells * (shape.kernel_value / 2 + FRESH_NUMBER) + GRAM_SET_UP


def repays_gram(shape: Shape, problems: int, cache_bytes: float) -> bool:
    """For problems that each need most of the kernel matrix: is it cheaper to read it than to compute it?"""
    return 8 * shape.rows**2 <= cache_bytes and problems > 2 and shape.kernel_value > READ_VALUE


def repays_slices(features: int) -> bool:
    """Are the rows so long that a whole kernel matrix is best computed from a slice of their features at a time?"""
    return features > 2 * GRAM_SLICE


def shares_caches(shape: Shape) -> bool:
    """Should problems on the same rows have fewer workers, so that each one's cache holds the whole matrix?"""
    return shape.kernel_value >= 3


def class_block_bytes(shape: Shape, classes: int, cache_bytes: float) -> float:
    """The most memory in which the pairs may share each class's values with itself: half of the cache. With few
    classes, most of the rows that a pair needs are new."""
    has_long_rows = shape.length > DEPTH
    return cache_bytes / 2 if has_long_rows and classes >= FEWEST_SHARING else 0


def most_merged_rows(rows: int, largest: int) -> int:
    """Repeated rows are solved as one if at most so many are distinct, and the largest problem is not small.
    Each problem's variables must then be grouped by row."""
    return int(MOST_DISTINCT * rows) if largest >= FEWEST_MERGED else 0


# The dual solver


def starts_lazily(has_quick_rows: bool) -> bool:
    """Should a problem that fits one working set begin as plain SMO, which computes only the rows that it needs?
    A source `has_quick_rows` if one row costs little more than its share of a block."""
    return has_quick_rows


def largest_batched_problem(features: int, bytes_per_value: int) -> int:
    """The most variables for plain SMO on long rows, which it computes a few at a time. That spares the working sets'
    blocks, but each step scans all the variables, and each batch reads all their rows."""
    if features <= DEPTH:
        return 0
    by_rows = BATCHED_ROW_BYTES // (features * bytes_per_value)
    by_matrix = math.isqrt(BATCHED_MATRIX_BYTES // max(bytes_per_value, 4))
    return min(by_rows, by_matrix)


def solves_whole_blocks() -> bool:
    """May an active set that fits one working set be solved on its whole kernel matrix? It is if most of its variables
    are free, since smaller working sets would each need much of that matrix."""
    return True


def gathers_neighbourhoods() -> bool:
    """May a working set be the neighbourhood of the worst violator? The solver sees for itself when it needs one."""
    return True


def gathers_afresh(is_indexed: bool, is_costly: bool) -> bool:
    """With more free variables than a working set holds, should each set keep no member of the last? With text a
    variable seldom moves in two rounds running, so its row, which is neither quick nor cached, would be wasted."""
    return is_indexed and not is_costly


def computes_own_rows(has_quick_rows: bool, is_costly: bool) -> bool:
    """May SMO compute a working set's rows as it needs them, in place of the whole block? Most members never move."""
    return has_quick_rows and not is_costly


def caches_eagerly(is_costly: bool) -> bool:
    """Should cheap kernel values be cached once they come up again and again? Costly ones are cached in any case."""
    return not is_costly


def pivots_slow_blocks() -> bool:
    """May the active-set method take over a block from SMO? It does once SMO has spent about what it would cost."""
    return True


def mirrors_proof() -> bool:
    """May a proof take the free variables' gradients from half of their symmetric block? It does if they are many."""
    return True


def has_shortcut(shape: Shape, largest: int) -> bool:
    """May the linear solvers give SMO its start? With fewer rows than features SMO alone is always quicker, unless
    the rows are many and sparse."""
    rows = min(largest, shape.rows)  # a regression has two variables for each
    return largest >= shape.features or (shape.length < shape.features and rows > LARGEST_BLOCK)


def smo_patience(shape: Shape, sizes: Indices) -> Indices:
    """For the linear kernel: as many SMO steps as the linear solvers' shortcut would cost, or 0 if that is
    too few to be worth trying. A problem then costs at most about twice its quicker route."""
    weights = min(shape.features, LARGEST_CHOLESKY)
    row_cost = NEWTON_STEPS * (25 + shape.length * (0.5 + weights / 400))  # its passes, and its part in the Hessians
    factors_cost = NEWTON_STEPS * weights**3 / 60

    def steps(size: int) -> int:
        shortcut_cost = SHORTCUT_SET_UP + factors_cost + size * row_cost
        step_cost = 60 + 0.3 * size
        affordable = int(shortcut_cost / step_cost)
        return affordable if size <= min(affordable, LARGEST_BLOCK) else 0

    by_size = {size: steps(size) for size in set(sizes.tolist())}
    return np.array([by_size[size] for size in sizes.tolist()], np.intp)


# The linear solvers and SGD


def descent_passes(shape: Shape, classes: int, may_pivot: bool = False) -> float:
    """As many passes of coordinate descent as the next method would cost, or 0 if that is too few."""
    weights = (shape.features + 1) * classes
    passes: float = MOST_PASSES
    if weights <= LARGEST_CHOLESKY:
        passes = min(passes, newton_passes(shape, classes, NEWTON_FACTORS))
    if may_pivot:
        passes = min(passes, shape.rows**2 / 700)  # what the active-set method would cost
    if passes > FEWEST_PASSES and weights > 64:
        return passes
    has_few_rows = shape.rows < 8 * shape.features
    return TRIAL_PASSES if has_few_rows and weights > 32 else 0


def gentle_descent_passes(shape: Shape, is_squared: bool, tol: float, coupling: Callable[[], float]) -> float:
    """As many passes of coordinate descent as Newton's method would cost, or 0 unless so few are likely to do.

    They do if the rows pull on each other little. `coupling()` is about C |x|^2, and less where few rows will pull.
    """
    if tol <= 0 or (is_squared and shape.features < 64):
        return 0
    newton = shape.length / (20 if is_squared else 10)
    needed = gentle_passes(coupling(), is_squared) * math.log(tol) / math.log(1e-4)
    if not is_squared and needed < TRIAL_PASSES:  # a kink takes Newton's method a dozen steps, however short the rows
        return max(newton, FEWEST_PASSES)
    return newton if needed < newton else 0


def gentle_trial_passes(coupling: float) -> float:
    """A few passes of coordinate descent, if `coupling`, about C |x|^2, is small. They may be all that is needed.

    They go before the methods that start dearly: the active-set method, with a pivot for nearly every row, and Newton's
    on Crammer and Singer's loss, where at w = 0 a row adds to the Hessian for each two classes.
    """
    return TRIAL_PASSES if coupling < 5 else 0


def solves_squares_at_once(shape: Shape, coupling: float) -> bool:
    """Should least squares go straight to Newton's method? It needs one step. The dual methods need many, unless the
    rows are fewer than the features or `coupling`, about C |x|^2, is small."""
    descent = min(gentle_passes(coupling, is_squared=True) / 2, 2 * FEWEST_PASSES)
    is_cheap = newton_passes(shape, 1, factors=1) < descent
    return is_cheap and shape.features < min(shape.rows, LARGEST_CHOLESKY)


def pivoting_effort(shape: Shape) -> float:
    """What the active-set method may spend before Newton's takes over. Over twice as many rows as features are seldom
    separable, and then Newton's needs few steps."""
    if shape.rows > min(2 * shape.features, LARGEST_BLOCK):
        return 0
    return NEWTON_STEPS * (5e4 + min(shape.features**3 / 60, 25 * shape.rows * shape.length))


def factorises_hessian(weights: int) -> bool:
    """Should Newton's steps come from a Cholesky factor? Otherwise they come from conjugate gradients."""
    return weights <= LARGEST_CHOLESKY


def cg_patience(shape: Shape, classes: int) -> float:
    """The steps of conjugate gradients that cost as much as updating a Hessian and factorising it. Newton's method
    begins with them, and factors take over once they prove the slower. 0 leaves it all to `factorises_hessian`: where
    factors are cheap anyway, or would dwarf the rows."""
    weights = (shape.features + 1) * classes
    steps = newton_passes(shape, classes, factors=1) / 2
    if weights <= LARGEST_CHOLESKY:
        return steps if steps > FEWEST_CG_STEPS else 0
    return steps if weights <= LARGEST_LATE_CHOLESKY and weights**2 <= shape.rows * shape.length else 0


def eases_steep_losses() -> bool:
    """May Newton's method round a steep loss gently? It does after coordinate descent, or if its first steps crawl."""
    return True


def starts_from_sample(sampled_rows: float, features: int) -> bool:
    """Should Newton's method first solve a sample of this size? Its first steps are the dearest, since every row is
    then in the band, and they need few rows to go the right way."""
    return sampled_rows >= max(2000, 4 * features)


def squeezes_rows(nonzeros: int, values: int) -> bool:
    """Should the linear solvers copy dense rows to CSR, if a sample of so many values has so many non-zeros?"""
    return nonzeros < SPARSE_BELOW * values


def reduces_rows(rows: int, length: float, problems: int) -> bool:
    """Do a linear fit's passes over long rows cost more than their Gram matrix, its factor, and passes over that?"""
    gram_cost = GRAM_SET_UP * 3 + rows * length * (2 + (rows + 64) / 50)
    factor_cost = rows**3 / 40
    saving = problems * FEWEST_PASSES * rows * (length - rows) / 3
    return rows < LARGEST_CHOLESKY and saving > gram_cost + factor_cost


def forms_l1_hessian(shape: Shape) -> bool:
    """Should the L1 solver form its Hessian? Without one, it minimises each quadratic model by coordinate descent."""
    return shape.features < min(LARGEST_CHOLESKY // 2, 2 * shape.rows)


def follows_l1_path() -> bool:
    """May the L1 solver approach C along a path? It does if C turns out to be large."""
    return True


def pivots_l1_models() -> bool:
    """May the active-set method finish an L1 model that coordinate descent is slow on, if few weights are in play?"""
    return True


def steps_by_column(features: int, length: float) -> bool:
    """Should each of SGD's columns lie together? Long, dense rows then meet it a vector at a time."""
    is_dense = length == features
    return is_dense and features >= 24


# Vectors that move


def skips_zeros_in_steps(features: int, nonzeros: float) -> bool:
    """Should a step go over each row's non-zeros? Each of them costs about three dense features."""
    return 4 * (nonzeros + 1) < features


# Folds


def repays_fold_matrix(shape: Shape, fits: int, cache_bytes: float) -> bool:
    """Should folds share one kernel matrix? Each copies its part, and may take its powers."""
    return 32 * shape.rows**2 <= cache_bytes and fits > 2 and shape.kernel_value > READ_VALUE + shape.rows / 50


def shortens_fold_rows(shape: Shape) -> bool:
    """Should a linear model's folds share rows that have only as many features as there are rows?"""
    return shape.length > 2 * shape.rows


def repays_leaving_out(rows: int, sizes: Indices, plain_cost: float) -> bool:
    """Is solving each problem once, and bounding its folds, a small part of a plain fit for every row?"""
    return LEFT_OUT_SET_UP * len(sizes) + 20 * rows * sum(sizes.tolist()) < rows * plain_cost / 4


def bounds_left_out_signs() -> bool:
    """May leave-one-out prove a row's label by a bound, and so spare solving its fold?"""
    return True


def repays_warm_folds(warm_costs: Floats, plain_cost: float) -> Array:
    """For each left-out row: is solving its open problems again, from their solutions, quicker than a plain fit?"""
    return warm_costs < plain_cost


def repays_warm_fold_workers(variables: int) -> bool:
    """Should leave-one-out solve folds side by side? Small ones are mostly Python, at which threads take turns."""
    return variables > 500


# Prediction


def repays_row_by_row(rows: int, dense_numbers: int, support: Shape) -> bool:
    """Are the rows so few that a dense copy of the support vectors should fill the SIMD lanes instead?"""
    if dense_numbers <= SMALL_MODEL:
        return rows <= FEW_ROWS
    would_swell = dense_numbers > 2 * support.rows * support.length
    return rows == 1 and not would_swell  # a large model is read from memory again for each row


def repays_rechecks(rows: int, nanoseconds_each: float) -> bool:
    """Does float32 save more than its error bounds cost? The labels are the same either way."""
    return rows > FEW_ROWS and rows * nanoseconds_each > 300e3


def repays_rough_values(columns: int) -> bool:
    """Should float32 rows get float32 values? With many pairs one is nearly always too close to zero, and the row
    is then done again. The answer is the model's, since a row's bits must not depend on its batch."""
    return columns < 100


def repays_signed_sums(support: Shape, columns: int, error: float) -> bool:
    """Would a plain bound of this size send many rows to float64, and is a tighter one for each column cheap?"""
    return error > LOOSE_ERROR and support.rows * support.kernel_value > SIGNED_COLUMN * columns


def repays_rounding_bounds(error: float) -> bool:
    """Is a plain bound of this size on a sum in integers worth the passes that tighten it?"""
    return error > 20 * LOOSE_ERROR


def keeps_normals(support: Shape, classes: int) -> bool:
    """Should a linear kernel's model hold each pair's weights? With many classes they dwarf the support vectors."""
    stored = support.rows * support.length
    return min(math.comb(classes, 2) * support.features, (classes - 1) * stored) <= max(2 * stored, FEW_NORMALS)


def densifies_normals(normals: Shape) -> bool:
    """Should sparse normals be copied to a dense matrix? The tile would spread each few rows over all the features."""
    return normals.rows * normals.features <= max(8 * normals.rows * normals.length, FEW_NORMALS // 8)


def tallies_votes(support: Shape, classes: int) -> bool:
    """Are float64 sums over all the coefficients cheaper than storing the pairs' values, and reading them back?"""
    return support.rows > 0 and support.rows * (support.kernel_value / 2 + classes / 14) < 6 * math.comb(classes, 2)


def repays_duels(rows: int, support: Shape, classes: int, count_weights: Callable[[], int]) -> bool:
    """Is it quicker to try a few likely classes against the rest, than to evaluate every pair?"""
    is_small = rows * support.rows * support.kernel_value < DUEL_SET_UP * classes
    if classes < 4 or rows < DUEL_ROWS * classes or is_small:
        return False
    weights = count_weights()
    share = (support.rows + weights) / (classes * support.rows)  # of the support vectors, in one class's pairs
    every_pair = support.rows * support.kernel_value / 2 + weights / 24 + 3 * math.comb(classes, 2)
    one_class = share * support.rows * support.kernel_value / 2 + weights / (4 * classes) + 20 * classes
    turns = DUEL_TURNS * rows + DUEL_SPARE_ROWS * classes
    set_up = (DUEL_SET_UP + weights) * classes
    return turns * one_class + set_up < rows * every_pair


def repays_takeover(rows: int, support: Shape, classes: int) -> bool:
    """Is it sooner to check and pack a model of scikit-learn's than to let LIBSVM predict these rows?"""
    return (rows - TAKEOVER_ROWS - 2 * classes) * support.rows * (30 + support.length / 2) > TAKEOVER_SET_UP
