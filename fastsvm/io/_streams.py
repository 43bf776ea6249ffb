"""Reading a path, a descriptor, an open file or standard input, compressed or not."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from itertools import chain
from typing import Any

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 64 << 20
LONGEST_MARK = 10  # bzip2's
TEXT_EXAMINED = 1 << 16
COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ\x00": "lzma"}


class Stream:
    """Bytes that can be read once. `head` is a look at the first of them."""

    def __init__(self, name: str, file: Any) -> None:
        self.name = name
        self.file = file
        self.unread = b""  # taken from the file, but not yet handed out
        self.lacks_last_break = False  # known once the last line has been read
        while len(self.unread) < max(BLOCK_BYTES, LONGEST_MARK) and (more := self._read(BLOCK_BYTES)):
            self.unread += more
        self.head = self.unread

    def first_text(self) -> bytes:
        """Enough of `head` to tell a text format by, without a byte-order mark."""
        return self.head[:TEXT_EXAMINED].removeprefix(codecs.BOM_UTF8)

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(self.pieces())
        taken = self.unread[:size]
        self.unread = self.unread[size:]
        return taken or self._read(size)

    def pieces(self) -> Iterator[bytes]:
        """The rest of the bytes, cut anywhere."""
        while piece := self.read(BLOCK_BYTES):
            yield piece

    def skip_to(self, offset: int) -> None:
        """Pass over the first bytes of a stream that has not been read yet."""
        can_seek = isinstance(self.file, io.BufferedReader | io.BytesIO) and self.file.seekable()
        if offset > len(self.head) and can_seek:
            self.unread = b""
            self.file.seek(offset)
            return
        left = offset
        while left and (skipped := self.read(min(left, BLOCK_BYTES))):
            left -= len(skipped)

    def for_seeking(self) -> Any:
        """A file for formats whose index is at the end. A pipe's or a decompressor's bytes are held in memory."""
        can_seek = isinstance(self.file, io.BufferedReader) and self.file.seekable()
        if can_seek and self.file.tell() == len(self.head):  # so the stream began at the file's start
            return self.file
        return io.BytesIO(self.read())

    def blocks(self) -> Iterator[bytes]:
        """Whole lines, without a byte-order mark. Each block ends with a line break."""
        pieces = self.pieces()
        first = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
        return self.whole_lines(chain([first], pieces))

    def whole_lines(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The same bytes as `blocks`, cut only after line breaks."""
        rest = bytearray()
        for block in blocks:
            end = 1 + max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1))  # a last \r may be half of \r\n
            if end:
                yield b"".join([rest, memoryview(block)[:end]])
                rest.clear()
            rest += block[end:]
            if len(rest) > LONGEST_LINE:
                raise ValueError(f"{self.name} has a line longer than the limit of {LONGEST_LINE >> 20} MB.")
        if rest:
            self.lacks_last_break = not rest.endswith(b"\r")
            yield bytes(rest + b"\n")

    def _read(self, size: int) -> bytes:
        try:
            data = self.file.read(size)
        except Exception as error:  # each decompressor has its own kinds
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            raise ValueError(f"{self.name} is damaged or cut short: {error}") from None
        return data.encode() if isinstance(data, str) else bytes(data)


@contextmanager
def reading(source: Any) -> Iterator[Stream]:
    """Open a source as a Stream. "-" is standard input, and UTF-16 comes as UTF-8. The caller's files stay open."""
    if isinstance(source, Stream):
        yield source
        return
    with ExitStack() as stack:
        name, file = _open(source, stack)
        stream = Stream(name, file)
        for magic, module in COMPRESSIONS.items():
            if re.match(magic, stream.head):
                decompressed = stack.enter_context(import_module(module).open(stream))
                stream = Stream(name, decompressed)
        if stream.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            stream = Stream(name, codecs.getreader("utf-16")(stream))  # type: ignore[arg-type]
        yield stream


def _open(source: Any, stack: ExitStack) -> tuple[str, Any]:
    """A source's name for messages, and its file. `stack` closes whatever is opened here."""
    if isinstance(source, str) and source == "-":
        return "standard input", sys.stdin.buffer
    if hasattr(source, "read"):
        return str(getattr(source, "name", "the file")), source
    is_descriptor = isinstance(source, int)
    name = "the file" if is_descriptor else os.fsdecode(source)
    return name, stack.enter_context(open(source, "rb", closefd=not is_descriptor))
