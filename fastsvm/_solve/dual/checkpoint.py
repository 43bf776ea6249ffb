"""A kernel fit's progress, in a file that a later process can go on from. docs/large-data.md describes it."""

import hashlib
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.dual import OUTCOME, STATUS_NAMES, Solver
from fastsvm._files import PathLike, descriptor_of, replacing, require_permission
from fastsvm._kernels.base import BoundKernel, Kernel
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.report import HISTORY_FIELDS, Report
from fastsvm._model.state import read_reports, store_reports
from fastsvm._runtime.arrays import Array, Data, Floats, is_sparse
from fastsvm._runtime.columns import UsedColumns
from fastsvm._runtime.errors import warn
from fastsvm._solve.dual.assembly import FIGURES, detours_in, reports_of
from fastsvm._solve.dual.solution import Plan, Solution
from fastsvm._solve.progress import Observer
from fastsvm._solve.settings import Settings
from fastsvm._validation.arrays import row_chunks
from fastsvm._validation.fields import Fields
from fastsvm._validation.parameters import NOT_NEGATIVE, check_parameter

FIRST_MARK = "fastsvm checkpoint 1"
MARK = "fastsvm checkpoint 2"
ADVICE = "Remove it to start afresh, or choose another path."
SHORTEST_INTERVAL = 1.0  # seconds between writes
LONGEST_INTERVAL = 60.0  # between the two, it is a tenth of the time so far
WRITING_SHARE = 0.05  # the most of a fit's time that writing may take
INTERRUPTED = ("max_iter", "max_time", "callback", "budget")  # after any other status, a rerun would do the same
NUMBERS = ("intercept", "margin", "slope", "offset")  # of a solution; the last two only with calibration
STOPPED_VALUES = 4  # for each row, over the states of problems that stopped early


def _discard(path: PathLike) -> None:
    """Remove the file. One that cannot be, such as a mounted one, is left empty, which also means a fresh start."""
    try:
        os.remove(os.path.realpath(path))
    except OSError:
        with suppress(OSError):
            os.truncate(path, 0)


def fingerprint(plan: Plan, X: Data, kernel: Kernel, tol: float) -> str:
    """A digest of all that decides the optimum. The variables hold the targets, the weights, C, nu and epsilon."""
    parameters = kernel._asdict(), tol
    digest = hashlib.sha256(repr((parameters, X.shape, X.dtype.name, plan.weights is not None)).encode())
    for part in (X.data, X.indices, X.indptr) if is_sparse(X) else (X,):
        for _, chunk in row_chunks(part):
            digest.update(np.ascontiguousarray(chunk, np.int64 if chunk.dtype.kind == "i" else None).data)
    for problem in plan.problems:
        variables = problem.variables()
        if problem.has_diagonal:  # X and the kernel decide it, and a fit may resume on another machine
            variables["linear"] = 1
        digest.update(variables.view(np.uint8).data)
        digest.update(repr(problem.shift).encode())
    return digest.hexdigest()


class Checkpoint:
    """The solutions of finished problems, and for some others a state: each variable's latest value, the
    earlier one that its gradient is right for, the gradient, and the bound on its error. Workers share it.

    Those belong to the kernel as the first fit bound it. So the file also has what that fit derived from the rows:
    the centre, and what gamma="scale" came to.
    """

    def __init__(self, path: PathLike, rows: int, gamma: float | str) -> None:
        self.path = path
        self.rows = rows
        self.solutions: dict[int, Solution] = {}
        self.states: dict[int, Floats] = {}
        self.lock = threading.RLock()
        self.began = time.monotonic()
        self.interval = SHORTEST_INTERVAL
        self.written = self.began
        self.derives_gamma = gamma == "scale"
        self.saved = self._read()  # the file's arrays, until they are taken up
        self.gamma = self._saved_gamma() if self.derives_gamma and "gamma" in self.saved else gamma
        self.header: dict[str, Any] = {}

    @property
    def is_of_first_format(self) -> bool:
        return bool(self.saved) and self.saved["mark"] == FIRST_MARK

    def centre_for(self, X: Data) -> Floats | None:
        if "centre" not in self.saved:
            return None
        with self._reading():
            centre = Fields(self.saved).array("centre", "f", None)
        self.require_same_fit(len(centre) == UsedColumns(X).narrowed(X[:1]).shape[1])
        return centre

    def require_same_fit(self, is_same: bool) -> None:
        if not is_same:
            raise ValueError(f"The checkpoint {os.fspath(self.path)} was made from other data or parameters. {ADVICE}")

    @contextmanager
    def saving(self, plan: Plan, X: Data, bound: BoundKernel, settings: Settings) -> Iterator[Plan]:
        """The plan, with savers. The file is removed once there is nothing left to resume."""
        self.header = {"mark": MARK, "fingerprint": fingerprint(plan, X, bound.kernel, settings.tol)}
        if isinstance(bound, BoundTiles):
            self.header["centre"] = bound.centre
        if self.derives_gamma:
            self.header["gamma"] = bound.kernel.gamma
        if self.saved:
            self._resume(plan.sizes.tolist(), settings)
        else:
            self.write()  # a path that cannot be written fails now, not in an hour
        yield plan._replace(savers=lambda index: _Saver(self, index))
        if len(self.solutions) < len(plan.sizes):
            self.try_to_write()
        else:
            _discard(self.path)

    def is_due(self, since: float) -> bool:
        return time.monotonic() - since >= self.interval

    def write(self) -> None:
        with self.lock:
            began = time.monotonic()
            arrays: dict[str, Any] = {f"state_{index}": state for index, state in self.states.items()}
            arrays |= _pack(self.solutions)
            with replacing(self.path) as file:
                np.savez(file, **self.header, **arrays)
            self.written = time.monotonic()
            usual = min(max((began - self.began) / 10, SHORTEST_INTERVAL), LONGEST_INTERVAL)
            self.interval = max(usual, (self.written - began) / WRITING_SHARE)

    def try_to_write(self) -> None:
        """Write, or only warn if that fails: a full disk is no reason to lose the fit."""
        try:
            self.write()
        except OSError as error:
            self.written = time.monotonic()
            warn(f"The checkpoint could not be updated: {error}")

    def _read(self) -> dict[str, Any]:
        path = self.path
        if descriptor_of(path) is not None or (os.path.exists(path) and not os.path.isfile(path)):
            raise ValueError(f"The checkpoint {os.fspath(path)} is not a regular file. Choose another path.")
        if not (os.path.exists(path) and os.path.getsize(path)):
            return {}
        require_permission(path)
        with open(path, "rb") as file, self._reading(), np.load(file, allow_pickle=False) as saved:
            words = {name: saved[name].item() for name in ("mark", "fingerprint")}
            if words["mark"] not in (FIRST_MARK, MARK):
                raise ValueError("its version is unknown")
            return dict(saved) | words

    def _saved_gamma(self) -> float:
        with self._reading():
            gamma: float = check_parameter("the checkpoint", "gamma", self.saved["gamma"].item(), NOT_NEGATIVE)
            return gamma

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # numpy and zipfile have many kinds
            raise ValueError(f"{os.fspath(self.path)} is damaged, or is not a fastsvm checkpoint. {ADVICE}") from error

    def _resume(self, sizes: list[int], settings: Settings) -> None:
        if not self.is_of_first_format:  # the migration has compared that one's
            self.require_same_fit(self.saved["fingerprint"] == self.header["fingerprint"])
        with self._reading():
            self._take(Fields(self.saved), sizes)
        self.saved = {}
        for index, (_, _, outcome, _) in list(self.solutions.items()):
            if outcome["converged"] and outcome["violation"] > settings.tol * settings.unit:
                del self.solutions[index]  # it was judged in another unit

    def _take(self, saved: Fields, sizes: list[int]) -> None:
        self.solutions = _unpack(saved, self.rows, len(sizes)) if "finished" in saved else {}
        for index, size in enumerate(sizes):
            if f"state_{index}" in saved:
                self.states[index] = saved.array(f"state_{index}", "f", 4, size, finite=False)


class _Saver(NamedTuple):
    """One problem's ProgressSaver."""

    checkpoint: Checkpoint
    problem: int

    def finished(self) -> Solution | None:
        return self.checkpoint.solutions.get(self.problem)

    def restore(self, variables: Array) -> Floats | None:
        state = self.checkpoint.states.get(self.problem)
        if state is None:
            return None
        variables["value"], earlier, variables["gradient"], variables["error"] = state
        return np.array(earlier)

    def watching(self, solver: Solver, variables: Array, observer: Observer | None) -> Observer:
        checkpoint = self.checkpoint
        noted = time.monotonic()

        def observe(*news: Any) -> bool:
            nonlocal noted
            if checkpoint.is_due(noted):
                with checkpoint.lock:
                    checkpoint.states[self.problem] = _state(solver.latest_values(), variables)
                    self._write_if_due()
                noted = time.monotonic()
            return bool(observer and observer(*news))

        return observe

    def finish(self, solution: Solution, variables: Array) -> None:
        checkpoint = self.checkpoint
        with checkpoint.lock:
            had_state = checkpoint.states.pop(self.problem, None) is not None
            kept = sum(state.shape[1] for state in checkpoint.states.values())
            was_interrupted = STATUS_NAMES[solution.outcome["status"]] in INTERRUPTED
            if not was_interrupted and solution.outcome["folds_converged"]:
                checkpoint.solutions[self.problem] = solution
            elif had_state or kept + len(variables) <= STOPPED_VALUES * checkpoint.rows:
                checkpoint.states[self.problem] = _state(variables["value"], variables)
            self._write_if_due()

    def _write_if_due(self) -> None:
        if self.checkpoint.is_due(self.checkpoint.written):
            self.checkpoint.try_to_write()


def _state(latest: Floats, variables: Array) -> Floats:
    return np.array([latest, variables["value"], variables["gradient"], variables["error"]])


def _pack(solutions: dict[int, Solution]) -> dict[str, Array]:
    """Finished solutions as the file's arrays."""
    if not solutions:
        return {}
    each = list(solutions.values())
    outcomes = np.array([tuple(solution.outcome[name] for name in OUTCOME.names or ()) for solution in each], OUTCOME)
    outcomes["history_length"] = [len(solution.history) for solution in each]
    names = NUMBERS[:2] if math.isnan(each[0].outcome["slope"]) else NUMBERS
    history = np.concatenate([solution.history for solution in each])
    # The fit that resumes binds the kernel again, and names its form and route. Only the detours are read back.
    return store_reports(reports_of(outcomes, history, "unknown", "unknown")) | {
        "finished": np.array(list(solutions)),
        "counts": np.array([len(solution.rows) for solution in each]),
        "rows": np.concatenate([solution.rows for solution in each]),
        "weights": np.concatenate([solution.weights for solution in each]),
        "numbers": np.column_stack([outcomes[name] for name in names]),
    }


def _unpack(saved: Fields, size: int, problems: int) -> dict[int, Solution]:
    """Finished solutions from the file's arrays, for a fit of `size` rows."""
    counts = saved.array("counts", "i", None)
    finished = saved.array("finished", "i", len(counts))
    rows = saved.array("rows", "i", counts.sum()).astype(np.intp)
    weights = saved.array("weights", "f", len(rows))
    saved.require(((rows >= 0) & (rows < size)).all() and set(finished) <= set(range(problems)), "out of range")
    cuts = np.cumsum(counts)[:-1]
    parts = zip(
        np.split(rows, cuts), np.split(weights, cuts), saved["numbers"].tolist(), read_reports(saved), strict=True
    )
    return {index: _solution(*part) for index, part in zip(finished.tolist(), parts, strict=True)}


def _solution(rows: Array, weights: Floats, numbers: list[float], report: Report) -> Solution:
    outcome = {"slope": math.nan, "offset": math.nan, "raised_nu": 0.0, "history_length": 0, "folds_converged": True}
    outcome |= {name: getattr(report, name) for name in FIGURES}
    outcome |= dict(zip(NUMBERS, numbers, strict=False))
    outcome["converged"] = report.converged
    outcome["status"] = STATUS_NAMES.index(report.status)
    outcome["detours"] = detours_in(report.route)
    history = report.history.view(np.float64).reshape(-1, len(HISTORY_FIELDS))
    return Solution(rows, weights, outcome, history)
