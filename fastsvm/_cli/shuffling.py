"""Shuffling more rows than memory holds, by dealing them at random into piles on disk."""

import errno
import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from fastsvm._cli.rows import Rows

MOST_PILES = 64  # open at once. A pile that is too large for one chunk is dealt again


class Pile:
    """Rows in a temporary file. It has no name, so nothing is left behind however the process ends."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.file = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.parts = 0

    def add(self, rows: Rows) -> None:
        pickle.dump(rows, self.file, pickle.HIGHEST_PROTOCOL)
        self.file.flush()
        self.parts += 1

    def __iter__(self) -> Iterator[Rows]:
        self.file.seek(0)
        for _ in range(self.parts):
            yield pickle.load(self.file)


@contextmanager
def shuffled_copy(parts: Iterable[Rows], size: int, chunks: int, seed: int) -> Iterator[Pile]:
    """About so many chunks, each a random sample of all the rows, which hold `size` numbers."""
    with _naming_the_folder(), ExitStack() as cleanup:
        copy = Pile(cleanup)
        for chunk in _shuffled(parts, chunks, size / chunks, np.random.default_rng(seed)):
            copy.add(chunk)
        yield copy


def _shuffled(parts: Iterable[Rows], chunks: int, chunk_size: float, rng: np.random.Generator) -> Iterator[Rows]:
    if chunks == 1:
        yield from _gathered(parts, math.inf)
        return
    with ExitStack() as cleanup:
        piles = [Pile(cleanup) for _ in range(min(chunks, MOST_PILES))]
        for rows in _gathered(parts, chunk_size):
            _deal(rows, piles, rng)
        for pile in piles:
            yield from _shuffled(pile, math.ceil(chunks / len(piles)), chunk_size, rng)
            pile.file.close()  # its room on the disk goes to the copy


def _deal(rows: Rows, piles: list[Pile], rng: np.random.Generator) -> None:
    dealt = rng.integers(len(piles), size=len(rows.y))
    for place in np.unique(dealt):
        piles[place].add(rows.take(np.flatnonzero(dealt == place)))


def _gathered(parts: Iterable[Rows], least_size: float) -> Iterator[Rows]:
    """The parts, joined until each has that size. Each dealing would otherwise cut them smaller still."""
    waiting: list[Rows] = []
    size = 0
    for rows in parts:
        waiting.append(rows)
        size += rows.size
        if size >= least_size:
            yield Rows.join(waiting)
            waiting.clear()
            size = 0
    if waiting:
        yield Rows.join(waiting)


@contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename or error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        advice = "--stream keeps a shuffled copy of the data there. Set TMPDIR to a folder with more room."
        raise OSError(error.errno, f"{error.strerror}. {advice}", tempfile.gettempdir()) from None
