"""Reading text, writing atomically, and the private cache folder."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import secrets
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from ppfm.errors import InputError

StrPath = str | os.PathLike[str]

MAX_BYTES = 2 * 10**9  # of what has to be read whole
MAX_LINE_BYTES = 2**26
CHUNK_BYTES = 2**19

_UNPACKERS: Any = {b"\x1f\x8b": gzip.open, b"BZh[1-9]1AY": bz2.open, b"\xfd7zXZ": lzma.open}
_UNREADABLE = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
# Where a spreadsheet may start a cell, in any locale, and what would make that cell a formula.
_CELL, _FORMULA = r"(^|[;\t\r\n])", r"""(?=(?:['"]|[^\S\t\r\n])*+[-=+@])"""


@contextmanager
def open_bytes(path: StrPath | zipfile.Path) -> Iterator[io.BufferedReader]:
    """A local file, or standard input for "-", unpacked if it is gzip, bzip2, xz or zip."""
    stream: Any
    try:
        with ExitStack() as stack:
            if isinstance(path, zipfile.Path):
                stream = stack.enter_context(path.open("rb"))
            elif os.fspath(path) == "-":
                stream = io.BufferedReader(sys.stdin.buffer)
                stack.callback(stream.detach)
            else:
                stream = stack.enter_context(open(os.path.expanduser(path), "rb"))
            for magic, unpack in _UNPACKERS.items():
                if re.match(magic, stream.peek(8)):
                    stream = stack.enter_context(unpack(stream))
            if stream.peek(4).startswith(b"PK\x03\x04"):
                stream = stack.enter_context(_unzipped(stream, str(path)))
            yield stream
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the name and the file.") from error


def _unzipped(stream: Any, path: StrPath) -> Any:
    """The one file in a zip. An Excel workbook, which is a zip too, is left as it is."""
    if not stream.seekable():
        stream = io.BufferedReader(io.BytesIO(read_whole(blocks(stream), path)))
    archive = zipfile.ZipFile(stream)
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.[^./]", name)]
    if "xl/workbook.xml" in names:
        check_size(sum(member.file_size for member in archive.infolist()), path)
        stream.seek(0)
        return stream
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files {names[:5]}. Unpack it, and name one.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a rare method
        raise InputError(f"Cannot read {path}: {error}. Unpack it first.") from error


def check_size(size: int, source: StrPath) -> None:
    """Refuse a file, or what it unpacks to, that is too large to read whole."""
    if size > MAX_BYTES:
        raise InputError(
            f"{source} holds at least {size:,} bytes, and the limit for a table is {MAX_BYTES:,}. "
            "Use a sample of it."
        )


def blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


def read_whole(chunks: Iterable[bytes], source: StrPath) -> bytes:
    """The chunks joined, unless they pass the limit."""
    content = io.BytesIO()
    for chunk in chunks:
        content.write(chunk)
        check_size(content.tell(), source)
    return content.getvalue()


def read_bytes(path: StrPath) -> bytes:
    with open_bytes(path) as stream:
        return read_whole(blocks(stream), path)


def read_text(path: StrPath) -> str:
    with open_bytes(path) as stream:
        return read_whole(Text(stream, path), path).decode()


class Text:
    """Text of any size as UTF-8, in chunks of whole lines that each end in a line feed."""

    def __init__(self, stream: BinaryIO, source: StrPath, encoding: str | None = None) -> None:
        self.stream, self.source, self.encoding = stream, source, encoding

    def __iter__(self) -> Iterator[bytes]:
        import numpy as np  # it counts lines several times faster than `bytes.count`

        rest, line, decoder = b"", 1, None
        for chunk in blocks(self.stream):
            if not decoder and (self.encoding or not chunk.isascii() or b"\0" in chunk):
                chunk += self.stream.readline(CHUNK_BYTES)  # so that no character is cut
                self.encoding = self.encoding or self._detect(chunk)
                decoder = codecs.getincrementaldecoder(self.encoding)()
            chunk = self._decode(decoder, chunk, line) if decoder else chunk
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            lines = _line_feeds(rest + memoryview(chunk)[:end]) if end else b""
            rest = chunk[end:] if end else rest + chunk
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self.source} has a line of over {MAX_LINE_BYTES:,} bytes, which is the "
                    "limit. Give each row a line of its own."
                )
            if lines:
                line += int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n")))
                yield lines
        if rest := rest + (self._decode(decoder, b"", line) if decoder else b""):
            yield _line_feeds(rest + b"\n")

    def _detect(self, chunk: bytes) -> str:
        import chardet

        if b"\0" not in chunk:  # chardet looks only at the start, which may be all ASCII
            chunk = b"\n".join(line for line in chunk.splitlines() if not line.isascii())
        era = chardet.EncodingEra.MODERN_WEB
        return chardet.detect(chunk, encoding_era=era, prefer_superset=True)["encoding"] or "utf-8"

    def _decode(self, decoder: codecs.IncrementalDecoder, chunk: bytes, line: int) -> bytes:
        try:
            text = decoder.decode(chunk, final=not chunk)
            if "\0" not in text:
                return text.replace("\ufeff", "").encode()
            before = text.partition("\0")[0]
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].decode(self.encoding or "", "replace")
        line += before.count("\n")
        raise InputError(
            f"Line {line:,} of {self.source} is not text in the encoding {self.encoding}, or has a "
            "NUL. Save it as UTF-8, or name its encoding with --encoding (encoding= in Python)."
        )


def _line_feeds(lines: bytes) -> bytes:
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines


def guard_formulas(text: str) -> str:
    """An apostrophe before whatever a spreadsheet would run. `unguard_formulas` takes it off.

    >>> [guard_formulas(text) for text in ("=1+1", "'=1", "c++", "'80s")]
    ["'=1+1", "''=1", 'c++', "'80s"]
    """
    return re.sub(_CELL + _FORMULA, r"\1'", text)


def unguard_formulas(text: str) -> str:
    return re.sub(f"{_CELL}'{_FORMULA}", r"\1", text) if "'" in text else text


def refuse_overwriting(output: StrPath, *inputs: StrPath | None) -> None:
    """Raise if `output` is one of `inputs`, under any name or link."""
    target = Path(output).expanduser()
    named = ("/dev/stdin" if os.fspath(each) == "-" else each for each in inputs if each)
    for source in (Path(each).expanduser() for each in named):
        if os.path.exists(target) and os.path.exists(source) and target.samefile(source):
            raise InputError(f"{output} is an input and would be overwritten. Name another output.")


def check_output(
    path: StrPath, suffixes: Sequence[str], *inputs: StrPath | None, replace: bool = True
) -> str:
    """Refuse a destination before the work starts. Returns which of `suffixes` names its format.

    A device or a pipe, such as /dev/null, has no suffix and takes the first format.
    """
    target = Path(path).expanduser()
    if _is_stream(target):
        return suffixes[0]
    refuse_overwriting(path, *inputs)
    suffix = next((each for each in suffixes if target.name.lower().endswith(each)), None)
    if suffix is None or target.is_dir():
        raise InputError(f"Cannot write {path}: name a file that ends in {' or '.join(suffixes)}.")
    if not os.access(target.resolve().parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder does not exist, or is read-only.")
    if target.exists() and not replace:
        raise InputError(f"{path} exists. Name another output, or give --force to replace it.")
    return suffix


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` only if the block ends without an error."""
    if _is_stream(Path(path)):  # it has no content to lose, and must not be replaced by a file
        yield Path(path)
        return
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Name a file.")
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically, and make its folder if need be."""
    make_folder(path.parent)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def make_folder(folder: Path, mode: int = 0o777, mend: str = "Name another folder.") -> Path:
    try:
        folder.mkdir(mode=mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}. {mend}") from error
    return folder


def cache_folder(name: str) -> Path:
    """A private folder for what can be rebuilt, under `PPFM_CACHE` or the user's cache folder."""
    import platformdirs

    cache = Path(os.environ.get("PPFM_CACHE") or platformdirs.user_cache_dir("ppfm"))
    return make_folder(cache / name, 0o700, "Set PPFM_CACHE to a folder that you can write to.")
