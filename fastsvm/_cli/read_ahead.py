"""Reading a file's next chunk on another thread, while this one is in use."""

from collections.abc import Generator, Iterator
from typing import Generic, TypeVar

from fastsvm._core.runtime import Thread

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items. Once it is closed, no thread is using them."""
    coming = _NextItem(items)
    try:
        while True:
            item = coming.result()
            if item is None:
                return
            coming = _NextItem(items)
            yield item
    finally:
        coming.thread.join()


class _NextItem(Generic[Item]):
    """An iterator's next item. It is made on a new thread or, if none can be started, when it is asked for."""

    def __init__(self, items: Iterator[Item]) -> None:
        self.items = items
        self.item: Item | None = None  # after the last, there is none
        self.error: BaseException | None = None
        self.has_begun = False
        self.thread = Thread(self._make, items)

    def result(self) -> Item | None:
        self.thread.join()
        if not self.has_begun:
            self._make(self.items)
        if self.error is not None:
            raise self.error
        return self.item

    def _make(self, items: Iterator[Item]) -> None:
        self.has_begun = True
        try:
            self.item = next(items, None)
        except BaseException as error:
            self.error = error
