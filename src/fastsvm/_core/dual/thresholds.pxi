"""The numbers that steer the dual solver, each with its reason. It needs no sibling."""

# Working sets, in variables.
cdef Py_ssize_t SMALLEST_WORKING_SET = 64  # sizes are multiples of it, so that blocks fill whole vectors
cdef Py_ssize_t LARGEST_WORKING_SET = 2048  # its block takes 16 MiB in float32
cdef Py_ssize_t VARIABLES_PER_MEMBER = 20  # a smaller share of the active set does not repay a pass over it
cdef double FREE_BEYOND_REACH = 1.5  # times the largest set: none holds so many free ones, so a cheaper one will do
cdef Py_ssize_t FRESH_WORKING_SET = 768  # for those of text: it keeps no member, and is one slab
cdef double LEAST_CLEAR = 0.01  # the share of the violation from which all violators have the same chance
cdef double CLEAR_PER_FREE_SHARE = 0.3  # that share grows as more support vectors are free, and so less alike
cdef double NEAR_SHARE = 0.9  # of a neighbourhood's members. The others are violators from anywhere.
cdef double NEAR_SLACK = 0.1  # of the worst violation: a variable that is held at a bound by more is no neighbour
cdef double ROWS_PER_BLOCK = 1.9  # one thread's rows, which stay in its cache, cost as much as so many threads' block

# Batches of kernel rows, for plain SMO.
cdef enum:
    SMALLEST_BATCH = 6  # the register tile's height
    LARGEST_BATCH = 48  # by then, reading the strips costs little beside the products
cdef Py_ssize_t STEPS_PER_USED_ROW = 5  # a well-conditioned problem takes two to four
cdef double BEARABLE_WASTE = 0.1  # of the rows that steps have used

# Shrinking and caching.
cdef double SHRINK_BELOW = 0.7  # the share of an active set that is still active: a larger one is not worth a copy
cdef double REPEATS = 2  # an active set whose kernel matrix could have been computed this often is worth caching

# How far a part is solved, as a share of the violation that it began with.
cdef double SHRUNK_REDUCTION = 1e-4  # each return to those left out costs them the free variables' rows
cdef double CACHED_REDUCTION = 0.05  # those rows are in the cache, so it is cheap to see whether any came back
cdef double OFFERED_REDUCTION = 0.03  # Dask's workers offer only some of their violators, and wait meanwhile
cdef double BLOCK_REDUCTION = 0.3  # by then a fresh working set gains more
cdef double COSTLY_REDUCTION = 0.2  # the same, where each round costs more
cdef double FIRST_STEPS_REDUCTION = 0.02  # only this ends a round within its first steps
cdef double NEAR_REDUCTION = 0.1  # a neighbourhood goes further: its next turn is far off
cdef double WHOLE_REDUCTION = 1e-4  # as far as a block's float32 gradient can be trusted

# How far below its target a part aims, lest rounding force another go.
cdef double GOAL_MARGIN = 0.95  # a pass
cdef double TARGET_MARGIN = 0.9  # a block
cdef double NEAR_MARGIN = 0.3  # a neighbourhood

# SMO's steps.
cdef Py_ssize_t VARIABLES_PER_FIRST_STEP = 8  # sets those first steps, lest a few outliers end the round
cdef Py_ssize_t STEPS_PER_VARIABLE = 10  # in one round: a block that needs more is making slow progress
cdef Py_ssize_t WHOLE_EFFORT = 10  # times that: a whole active set has no better working set to move on to
cdef Py_ssize_t MOST_SLOW_SOLVES = 20  # such rounds, and then float32 is given up
cdef Py_ssize_t LAZY_STEPS = 200
cdef Py_ssize_t LAZY_STEPS_PER_VARIABLE = 3  # on top of those: a problem that needs more repays its whole block
cdef Py_ssize_t PLAIN_STEPS = 32  # after these and one for every two variables, a block counts as ill-conditioned
cdef double OVER_RELAXATION = 1.35  # on such a block, steps this much longer save a tenth to a fifth of them
cdef double EARLY_RELAXATION = 1.15  # and these a twentieth, between the plain steps and then
cdef double DIVERGED = 1e12  # times the starting violation: an indefinite kernel can do that

# The active-set method.
cdef double STEP_NANOSECONDS = 60  # what an SMO step costs, apart from its scans
cdef double SCAN_BYTES = 25  # of a row, that those cover in a nanosecond
cdef Py_ssize_t FIRST_BASIS = 32  # the size that its basis is expected to reach, until it has been larger
cdef double WHOLE_PATIENCE = 0.5  # times the cost of a pivot for each free variable: what SMO may spend first
cdef double PART_PATIENCE = 1  # the same on a part of the active set, whose next round undoes some of the work
cdef double PIVOTING_EFFORT = 20  # times what SMO has spent on the block: then SMO has another turn

# Rounding.
cdef double FLOAT32_NOISE = 0.15  # of the gradient's estimated rounding: a smaller violation is mere noise
cdef double INTEGER_NOISE = 0.01  # their bound is by the rows' lengths, but most products are far smaller
cdef double FLOAT64_NOISE = 0.1
cdef double MENDED_NOISE = 12  # times that noise: a pass that cannot reach its goal leaves this much to the next
cdef Py_ssize_t FLOAT32_PASSES = 8  # if so many certificates fail, float32 is making no headway
cdef double MOST_DRIFT = 0.25  # of the last violation, or of p: a gradient so far off rules float32 out
cdef double TRUSTED = 100  # times tol: the real error within such a bound is a small part of tol
cdef double PESSIMISM = 1e4  # about how much a bound overstates the error in a support vector's gradient
cdef Py_ssize_t FEW_SUPPORT_VECTORS = 1024  # their gradients enter the objective, and so few are cheap to recheck
cdef Py_ssize_t FEWEST_MIRRORED = 256  # fewer free variables do not repay a recheck of their own
cdef Py_ssize_t FEWEST_TO_SPLIT = 128  # fewer terms do not repay the second sweep that tightens their bound

# Every fit ends.
cdef Py_ssize_t BUDGET_STEPS = 20_000_000
cdef Py_ssize_t BUDGET_PER_VARIABLE = 2000  # on top of those: far more than a well-scaled problem takes
cdef Py_ssize_t FRUITLESS_PASSES = 3  # in float64 that fail to halve the violation: rounding hides any progress
cdef Py_ssize_t CONE_STEPS = 2000  # and one for each variable, between a hard margin's chances to be stretched
cdef double LEAST_STRETCH = 1.25  # less does not repay a new gradient
cdef double MOST_STRETCH = 1e3  # more would trust a tiny b'Kb
cdef double THINNEST_MARGIN = 1e-4  # with this much rounding, the classes' hulls touch as far as float64 can tell
cdef double UNSIGNED_DIVISOR = 100  # of the violation, for the next goal while the sign of nu-SVC's r is unknown
cdef double VANISHING = 100  # times the rounding: an r below this is no margin
