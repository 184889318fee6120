"""Reading text, writing atomically, and the private cache folder."""

import lzma
import math
import os
import secrets
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from ppfm.errors import InputError

StrPath = str | os.PathLike[str]

_BAD_ARCHIVE = (
    EOFError,
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
# The first that fits. Left to judge by looks, the library takes "€5" in UTF-8 for something else.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]


def read_bytes(path: StrPath) -> bytes:
    """A local file's content, decompressed if its name ends in .gz, .bz2, .xz or .zip."""
    from pandas.io.common import get_handle

    try:
        with get_handle(
            Path(path).expanduser().absolute(), "rb", compression="infer", is_text=False
        ) as opened:
            return opened.handle.read()
    except (OSError, ImportError, *_BAD_ARCHIVE) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Check the name and the file.") from error


def decode(content: bytes, source: StrPath) -> str:
    """Bytes as text, with LF line ends and no byte-order mark. `source` names them in the error."""
    import charset_normalizer

    fits = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{source} is not text that ppfm can read. Save it as UTF-8 CSV.")
    text = str(match)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: StrPath) -> str:
    return decode(read_bytes(path), path)


def refuse_overwriting(output: StrPath, *inputs: StrPath | None) -> None:
    """Raise if `output` is one of `inputs`, under any name or link."""
    target = Path(output).expanduser()
    for source in (Path(each).expanduser() for each in inputs if each):
        if os.path.exists(target) and os.path.exists(source) and target.samefile(source):
            raise InputError(f"{output} is an input and would be overwritten. Name another output.")


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` only if the block ends without an error."""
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


def make_folder(folder: Path, mode: int = 0o777, mend: str = "Name another folder.") -> Path:
    try:
        folder.mkdir(mode=mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}. {mend}") from error
    return folder


def cache_folder(name: str) -> Path:
    """A private folder for what can be rebuilt, under `PPFM_CACHE` or the user's cache folder."""
    cache = Path(os.environ.get("PPFM_CACHE") or platformdirs.user_cache_dir("ppfm"))
    return make_folder(cache / name, 0o700, "Set PPFM_CACHE to a folder that you can write to.")
