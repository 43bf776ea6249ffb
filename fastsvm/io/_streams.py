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
COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ\x00": "lzma"}


class Stream:
    """Bytes that can be read once. `head` is a look at the first of them."""

    def __init__(self, name: str, file: Any) -> None:
        self.name, self.file, self.unread, self.lacks_last_break = name, file, b"", False
        while len(self.unread) < max(BLOCK_BYTES, 10) and (more := self._read(BLOCK_BYTES)):  # bzip2's mark has 10
            self.unread += more
        self.head = self.unread

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(iter(lambda: self.read(BLOCK_BYTES), b""))
        taken, self.unread = self.unread[:size], self.unread[size:]
        return taken or self._read(size)

    def for_seeking(self) -> Any:
        """For formats whose index is at the end. A pipe's or a decompressor's bytes have to be held in memory."""
        if isinstance(self.file, io.BufferedReader) and self.file.seekable() and self.file.tell() == len(self.head):
            return self.file
        return io.BytesIO(self.read())

    def blocks(self) -> Iterator[bytes]:
        """Whole lines, without a byte-order mark. Each block ends with a line break."""
        blocks = iter(lambda: self.read(BLOCK_BYTES), b"")
        return self.whole_lines(chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks))

    def whole_lines(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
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
    """A source of "-" is standard input. UTF-16 comes as UTF-8. What the caller opened stays open."""
    if isinstance(source, Stream):
        yield source
        return
    with ExitStack() as stack:
        if isinstance(source, str) and source == "-":
            name, file = "standard input", sys.stdin.buffer
        elif hasattr(source, "read"):
            name, file = str(getattr(source, "name", "the file")), source
        else:
            name = "the file" if isinstance(source, int) else os.fsdecode(source)
            file = stack.enter_context(open(source, "rb", closefd=not isinstance(source, int)))
        stream = Stream(name, file)
        for magic, module in COMPRESSIONS.items():
            if re.match(magic, stream.head):
                stream = Stream(name, stack.enter_context(import_module(module).open(stream)))
        is_utf16 = stream.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        yield Stream(name, codecs.getreader("utf-16")(stream)) if is_utf16 else stream  # type: ignore[arg-type]
