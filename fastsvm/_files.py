"""Writing a file whole, or not at all."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
MOST_LINKS = 40
COPIED_AT_ONCE = 1 << 20  # bytes


def replacing(path: PathLike) -> AbstractContextManager[BinaryIO]:
    """`open(path, "wb")`, except that an old file stays as it was unless the block ends well."""
    name = os.fsdecode(path)
    require_permission(name)
    descriptor = descriptor_of(name)
    if descriptor is not None:  # opening it again would empty what the shell appends to
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        return io.BufferedWriter(_Stream(os.dup(descriptor), name))
    is_new_file = bool(os.path.basename(name)) and not os.path.exists(name)
    if is_new_file or os.path.isfile(name):
        return _drafting(name)
    return io.BufferedWriter(_Stream(name, name))  # a pipe or a device


def descriptor_of(path: PathLike) -> int | None:
    """The descriptor that a name such as /dev/stdout stands for."""
    folders = {os.path.realpath(folder) for folder in ("/dev/fd", "/proc/self/fd", "/proc/thread-self/fd")}
    for _ in range(MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and int(name) < 2**31 and os.path.realpath(folder) in folders:
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def require_permission(path: PathLike) -> None:
    """Raise what writing to an existing file would, and leave it untouched. A rename alone would not ask."""
    with _naming(path), suppress(FileNotFoundError):
        descriptor = descriptor_of(path)
        if descriptor is not None:
            os.write(descriptor, b"")
        elif stat.S_ISREG(os.stat(path).st_mode):
            os.close(os.open(path, os.O_WRONLY))


def takes_new_files(folder: str) -> bool:
    return os.access(folder, os.W_OK | os.X_OK, effective_ids=sys.platform != "win32")


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Make an OSError within the block name this path."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


class _File(io.FileIO):
    """A file whose errors give the name that the user knows it by."""

    def __init__(self, place: str | int, name: str, mode: str = "w") -> None:
        super().__init__(place, mode)
        self.name = self.path = name

    def write(self, data: Any) -> int:
        with _naming(self.path):
            return super().write(data)


class _Stream(_File):
    """A file that is written in order. A zip's writer would otherwise seek back, which appending ignores."""

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        raise io.UnsupportedOperation("tell")


@contextmanager
def _drafting(name: str) -> Iterator[BinaryIO]:
    """Write to a draft. It is renamed over the file if nobody could tell the difference, or else copied into it."""
    target = os.path.realpath(name)
    partial = os.path.join(os.path.dirname(target), f".fastsvm-{os.urandom(6).hex()}.partial")
    try:
        with _naming(name):
            draft, can_rename = _open_draft(partial, target, name)
        with draft:
            file = io.BufferedWriter(draft)
            yield file
            with _naming(name):
                file.flush()
                os.fsync(draft.fileno())
                if can_rename:
                    draft.close()  # Windows renames no file that is open
                    _rename(partial, target)
                else:
                    _overwrite(target, open(draft.fileno(), "rb", closefd=False))  # noqa: SIM115
    finally:
        with suppress(OSError):
            os.remove(partial)


def _open_draft(partial: str, target: str, name: str) -> tuple[_File, bool]:
    """The draft, and whether it can replace the old file, which takes the same folder and owner, and no other links."""
    if not os.path.exists(target):
        return _File(partial, name, "x+"), True
    if not takes_new_files(os.path.dirname(target)):
        import tempfile

        with tempfile.TemporaryFile() as elsewhere:
            return _File(os.dup(elsewhere.fileno()), name, "r+"), False
    old = os.stat(target)
    descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    draft = _File(descriptor, name, "r+")
    try:
        if sys.platform != "win32":
            os.chown(draft.fileno(), old.st_uid, old.st_gid)
        from shutil import copystat  # it loads three compression libraries

        copystat(target, partial)
        os.utime(partial)
    except OSError:
        return draft, False
    return draft, old.st_nlink == 1


def _rename(partial: str, target: str) -> None:
    try:
        os.replace(partial, target)
    except OSError:  # the target may be a mount point
        if not os.path.isfile(target):
            raise
        with open(partial, "rb") as draft:
            _overwrite(target, draft)


def _overwrite(target: str, draft: BinaryIO) -> None:
    """Copy the draft in. What needs new space goes first, so a full disk is met while the old content is whole."""
    size = draft.seek(0, os.SEEK_END)
    old_size = os.path.getsize(target)
    try:
        _copy(draft, target, old_size, size)
    except BaseException:
        os.truncate(target, old_size)
        raise
    _copy(draft, target, 0, min(size, old_size))
    os.truncate(target, size)


def _copy(draft: BinaryIO, target: str, start: int, end: int) -> None:
    with open(os.open(target, os.O_WRONLY), "wb") as file:
        draft.seek(start)
        file.seek(start)
        for place in range(start, end, COPIED_AT_ONCE):
            file.write(draft.read(min(COPIED_AT_ONCE, end - place)))
        file.flush()
        os.fsync(file.fileno())
