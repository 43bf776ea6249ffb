"""Watching a fit: the callback and the progress bar."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

from fastsvm._solve.settings import Callback

# Takes the iterations, violation, dual objective, support, and perhaps primal objective. True stops the fit.
Observer: TypeAlias = Callable[..., bool]


@dataclass(frozen=True)
class Progress:
    """What an estimator's `callback` is told between rounds.

    Attributes
    ----------
    problem : int
        Which problem is being solved, from 0.
    n_problems : int
        How many there are. SGD and the budget estimators report on all their classes together, as one.
    iterations : int
        This problem's iterations so far, as `max_iter` counts them.
    violation : float
        What must fall to `tol`. It is a running estimate, in a kernel SVM over the active set, so it can rise.
        It is NaN in SGD and the budget estimators.
    dual_objective : float
        Its value now. It is NaN in SGD and the budget estimators.
    n_support : int
        The number of support vectors now. Copies of a row that are solved as one count once. It is 0 in SGD, which
        does not count them.
    seconds : float
        The time since solving began.
    primal_objective : float
        Its value now, or in SGD the epoch's entry in `loss_curve_`. It is NaN in a kernel SVM.

    Examples
    --------
    >>> from fastsvm import SGDClassifier
    >>> epochs = []
    >>> model = SGDClassifier(max_iter=3, tol=None, callback=lambda progress: epochs.append(progress.iterations))
    >>> model = model.fit([[-1], [1]], [0, 1])
    >>> epochs
    [1, 2, 3]
    """

    problem: int
    n_problems: int
    iterations: int
    violation: float
    dual_objective: float
    n_support: int
    seconds: float
    primal_objective: float = math.nan


class Monitor:
    """Passes the solvers' news on. A context manager, which threads may share."""

    def __init__(self, problems: int, tol: float, callback: Callback | None, verbose: bool, unit: float = 1.0) -> None:
        """The solvers' violations are divided by `unit`, as in Settings."""
        self.problems = problems
        self.tol = tol
        self.callback = callback
        self.unit = unit
        self.began = time.monotonic()
        self.bar = Bar(problems, "gap closed") if verbose else None
        self.was_stopped = False
        self.first_violations: dict[int, float] = {}

    def __enter__(self) -> Monitor:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.close()

    def observer(self, problem: int) -> Observer | None:
        """What that problem's solver is to call between rounds, if anyone is watching."""
        if self.callback is None and self.bar is None:
            return None
        return partial(self._observe, problem)

    def finish(self, problem: int, violation: float, support: int) -> None:
        if self.bar:
            violation /= self.unit
            news = f"violation {violation:.1e}, {support:,} support vectors"
            self.bar.show(problem, self._share_closed(problem, violation), news)

    def _observe(
        self, problem: int, iterations: int, violation: float, dual: float, support: int, primal: float = math.nan
    ) -> bool:
        self.finish(problem, violation, support)
        seconds = time.monotonic() - self.began
        progress = Progress(problem, self.problems, iterations, violation / self.unit, dual, support, seconds, primal)
        if self.callback is not None and not self.was_stopped:
            self.was_stopped = bool(self.callback(progress))
        return self.was_stopped

    def _share_closed(self, problem: int, violation: float) -> float:
        """How far the violation has come towards tol, on a logarithmic scale."""
        first = self.first_violations.setdefault(problem, violation)
        if violation <= self.tol:
            return 1.0
        if violation >= first:
            return 0.0
        return (math.log(first) - math.log(violation)) / (math.log(first) - math.log(self.tol))


class Bar:
    """One progress bar for several problems, each of which has an equal part of it. Threads may share it."""

    LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"

    def __init__(self, problems: int, title: str) -> None:
        self.lock = threading.Lock()
        self.shares = [0] * problems
        self.bar = _quiet_tqdm()(desc=title, total=1000 * problems, bar_format=self.LAYOUT, miniters=0)

    def show(self, problem: int, share: float, news: str, is_named: bool = True) -> None:
        with self.lock:
            which = f"problem {problem + 1}/{len(self.shares)}, " if is_named and len(self.shares) > 1 else ""
            self.bar.set_postfix_str(which + news, refresh=False)
            gained = max(int(1000 * share) - self.shares[problem], 0)
            self.shares[problem] += gained
            self.bar.update(gained)

    def close(self) -> None:
        self.bar.close()


@contextmanager
def showing_share(title: str, is_verbose: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function that shows the share of some work that is done, on a bar if one is wanted."""
    if not is_verbose:
        yield lambda share: None
        return
    with closing(Bar(1, title)) as bar:
        yield lambda share: bar.show(0, share, "")


@cache
def _quiet_tqdm() -> Any:
    """tqdm without the monitor thread and the process-wide semaphore that it would leave behind."""
    from tqdm import tqdm

    return type("tqdm", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
