"""Puts our solver into scikit-learn's seams, with the original behind it for whatever we cannot serve."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from fastsvm._runtime.errors import raising_warnings
from fastsvm._sklearn import private
from fastsvm.accel import _jobs


class Patch:
    """Our functions in scikit-learn's seams, and the originals that they replace."""

    def __init__(self) -> None:
        self.originals: dict[private.Seam, Callable[..., Any]] = {}
        self.log: Callable[[str], None] | None = None

    @property
    def is_applied(self) -> bool:
        return bool(self.originals)

    def apply(self) -> None:
        self.originals = {seam: getattr(seam.owner, seam.name) for seam in private.seams()}
        for seam, original in self.originals.items():
            setattr(seam.owner, seam.name, self._in_front_of(original, seam.job))

    def revert(self) -> None:
        for seam, original in self.originals.items():
            setattr(seam.owner, seam.name, original)
        self.originals = {}
        self.log = None

    def _in_front_of(self, original: Callable[..., Any], job: str) -> Callable[..., Any]:
        """A seam's replacement. Where we would raise or warn, the original does the job, so that its words are seen."""
        serve = getattr(_jobs, job)

        @wraps(original)
        def seam(*arguments: Any, **named: Any) -> Any:
            try:
                with raising_warnings():
                    result = serve(*arguments, **named)
            except (ValueError, TypeError, Warning) as cause:
                self._note(job, arguments, f"scikit-learn: {cause}")
            else:
                self._note(job, arguments, "fastsvm")
                return result
            return original(*arguments, **named)

        return seam

    def _note(self, job: str, arguments: tuple[Any, ...], place: str) -> None:
        if self.log:
            self.log(f"{_jobs.title(job, arguments)} ran in {place}")


PATCH = Patch()  # scikit-learn's classes belong to the process, so there is one
