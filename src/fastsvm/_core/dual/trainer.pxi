"""From a posed problem to its solution, calibration included, without the interpreter.

It takes Variable and Form from problem.pxi, KernelSum from kernel_sum.pxi, the statuses from result.pxi, Solver from
solver.pxi, widen from variables.pxi, fill_group from filling.pxi, Pairs from pairs.pxi, Line, Outcome and Solutions
from solutions.pxi, and the folds and the sigmoid from platt.pxi.
"""


@cython.final
cdef class Trainer:
    """Takes one worker's problems through solving and calibration.

    A solve that has not converged, or was not tried, goes to `rescue(problem, variables, result)`,
    which may improve the variables in place, and returns their result.

    `patience` has the most SMO steps to try first, by problem. `weights` ask for calibration, with folds from
    each problem's seed. They are the rows' own: class weights shape the boundary, but must not tilt the
    probabilities.
    """

    cdef Solver solver
    cdef bint is_convex
    cdef object rescue
    cdef const Py_ssize_t[::1] patience
    cdef const double[::1] weights
    cdef const uint64_t[::1] seeds
    cdef Py_ssize_t problem  # the one in hand, with its form
    cdef Form form
    cdef KernelSum terms
    cdef Buffer posed, fold, vectors, scratch

    def __init__(self, Solver solver, bint is_convex, rescue=None, const Py_ssize_t[::1] patience=None,
                 const double[::1] weights=None, const uint64_t[::1] seeds=None):
        self.solver = solver
        self.is_convex = is_convex
        self.rescue = rescue
        self.patience = patience
        self.weights = weights
        self.seeds = seeds
        self.terms = KernelSum()
        self.posed = Buffer()
        self.fold = Buffer()
        self.vectors = Buffer()
        self.scratch = Buffer()

    def solve_pairs(self, Pairs pairs, const Py_ssize_t[::1] problems, Solutions solutions):
        """Solve those problems, and put their solutions."""
        cdef Variable* variables = <Variable*>self.posed.reserve(pairs.largest * sizeof(Variable))
        cdef Py_ssize_t k, count
        self.solver.observer = None
        with nogil:
            for k in range(problems.shape[0]):
                self.problem = problems[k]
                self.form = pairs.form(problems[k])
                count = pairs.size(problems[k])
                pairs.pose(self.problem, variables, self.scratch)
                self.optimise(variables, count, NULL, False)
                self.put(variables, count, solutions)

    def solve_path(self, Py_ssize_t problem, Form form, variables, const double[::1] Cs, list by_C):
        """Solve a fold's problem at rising values of C, each from the last. The variables are posed for the first."""
        cdef Variable* first = first_of(variables)
        cdef Py_ssize_t count = len(variables)
        cdef Py_ssize_t step, k
        cdef double[::1] earlier = np.empty(count)
        cdef Solutions solutions
        self.problem = problem
        self.form = form
        self.solver.observer = None
        for step, solutions in enumerate(by_C):
            with nogil:
                if step:
                    widen(first, count, Cs[step] / Cs[step - 1])
                for k in range(count):
                    earlier[k] = first[k].value
                self.optimise(first, count, doubles_at(earlier) if step else NULL, True)
                self.put(first, count, solutions)

    def conclude(self, Py_ssize_t problem, Form form, variables, dict result):
        """Turn what Solver.solve returned into the arguments of Solutions.put. Without calibration, variables that
        are zero may be left out."""
        cdef Variable* first = first_of(variables)
        cdef Py_ssize_t count = len(variables)
        self.problem = problem
        self.form = form
        self.solver.observer = None
        self.solver.take_result(result)
        self.terms.take(first, count)
        cdef Line line = find_line(&self.solver.result.proof, &form, first, count)
        cdef Outcome outcome = find_outcome(&self.solver.result, &form, line, self.is_convex)
        rows, weights = self.terms.as_arrays()
        with nogil:
            self.calibrate(first, count, &outcome)
        return rows, weights / line.scale, outcome, result["history"]

    cdef int optimise(self, Variable* variables, Py_ssize_t count, const double* earlier, bint is_fold) except -1 nogil:
        cdef Py_ssize_t patience = -1 if self.patience is None else self.patience[self.problem]
        if patience:
            self.solver.root.adopt(variables, count)
            self.solver.optimise(self.solver.root, self.form.is_cone, self.form.is_rescaled, earlier, is_fold, patience)
        if not patience or self.solver.result.status != CONVERGED:
            with gil:
                array = np.asarray(<unsigned char[:count * sizeof(Variable)]><unsigned char*>variables).view(VARIABLE)
                result = self.solver.describe_result() if patience else None
                self.solver.take_result(self.rescue(self.problem, array, result))
        return 0

    cdef int put(self, const Variable* variables, Py_ssize_t count, Solutions solutions) except -1 nogil:
        cdef Line line = find_line(&self.solver.result.proof, &self.form, variables, count)
        self.terms.take(variables, count)
        solutions.keep_terms(self.problem, self.terms.rows, self.terms.weights, self.terms.count, line.scale)
        solutions.keep_report(self.problem, find_outcome(&self.solver.result, &self.form, line, self.is_convex),
                              self.solver.history.entries, self.solver.history.count)
        return self.calibrate(variables, count, &solutions.outcome[self.problem])

    cdef int calibrate(self, const Variable* solved, Py_ssize_t count, Outcome* outcome) except -1 nogil:
        if self.weights is None or outcome.status == OVERFLOW:
            return 0
        cdef double* values = <double*>self.vectors.reserve(5 * count * sizeof(double))
        cdef double* weights = values + count
        cdef double* earlier = values + 2 * count
        cdef Py_ssize_t* labels = <Py_ssize_t*>(values + 3 * count)
        cdef Py_ssize_t* folds = labels + count
        cdef Py_ssize_t k
        cdef bint is_one_sided = False
        for k in range(count):
            values[k] = 0
            weights[k] = self.weights[solved[k].row]
            earlier[k] = solved[k].value
            labels[k] = solved[k].upper > 0
            is_one_sided |= solved[k].lower == solved[k].upper
        if self.terms.count and not is_one_sided:  # or else f is a constant
            deal_folds(labels, count, 2, self.seeds[self.problem], folds, self.scratch)
            outcome.folds_converged = self.hold_out(solved, count, folds, earlier, values)
        cdef Sigmoid sigmoid = CERTAIN if is_one_sided else find_sigmoid(Sample(values, labels, weights, count))
        outcome.slope = sigmoid.slope
        outcome.offset = sigmoid.offset
        return 0

    cdef bint hold_out(self, const Variable* solved, Py_ssize_t count, const Py_ssize_t* folds, const double* earlier,
                       double* values) except -1 nogil:
        """f at each variable's row, from a model that was trained without its fold. Returns whether all converged.

        Each fold starts from the full solution. Its variables stay in the problem, pinned to zero, so
        their gradient is kept up to date and gives f for nothing.
        """
        cdef Variable* variables = <Variable*>self.fold.reserve(count * sizeof(Variable))
        cdef Py_ssize_t fold, k
        cdef bint has_converged = True
        cdef Line line
        for fold in range(-1, FOLDS):
            if not self.pose_fold(solved, count, folds, fold, variables):
                continue
            self.optimise(variables, count, earlier, True)
            has_converged &= self.solver.result.status in (CONVERGED, NO_MARGIN)
            line = find_line(&self.solver.result.proof, &self.form, variables, count)
            for k in range(count):
                if folds[k] == fold:
                    values[k] = (variables[k].linear - variables[k].gradient + line.intercept) / line.scale
        return has_converged

    cdef bint pose_fold(self, const Variable* solved, Py_ssize_t count, const Py_ssize_t* folds, Py_ssize_t fold,
                        Variable* variables) except -1 nogil:
        """Copy the solution, pin the fold's variables to zero, and make it feasible again. Those of fold -1 are not
        pinned. Returns whether the fold has any rows."""
        cdef double[GROUPS] kept = [0, 0]  # each group's costs, without the fold
        cdef double full = 0  # all the costs
        cdef double half = 0  # the positive side's alphas
        cdef bint is_held_out = fold >= 0
        cdef Py_ssize_t members = 0
        cdef Py_ssize_t k
        cdef Variable* v
        memcpy(variables, solved, count * sizeof(Variable))
        for k in range(count):
            v = &variables[k]
            members += folds[k] == fold
            full = full + v.upper - v.lower
            half += max(v.value, 0.0)
            if is_held_out and folds[k] == fold:
                v.lower = v.upper = v.value = 0
            kept[v.group] += v.upper - v.lower
        if not (members and is_held_out):
            return members > 0
        if self.form.groups == 1:
            fill_group(variables, count, 0, 0, self.scratch)
        else:  # nu-SVC's totals are a share of the weight, as far as the smaller group can carry it
            half = min(half * (kept[0] + kept[1]) / full, kept[0], kept[1])
            fill_group(variables, count, 0, half, self.scratch)
            fill_group(variables, count, 1, -half, self.scratch)
        return True
