"""The .ppfm file: an Arrow IPC file with a record batch for each block. See docs/store.md."""

import json
import mmap
import zlib
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ppfm.baskets.distortion import Distortion
from ppfm.baskets.granules import Block, words_for
from ppfm.baskets.writing import progress, written
from ppfm.errors import InputError
from ppfm.files import StrPath

FORMAT_VERSION = 2
MAGIC = b"ARROW1"
_BYTES_KEPT_MAPPED = 2**27
SCHEMA = pa.schema(
    [
        ("item", pa.int32()),
        ("count", pa.int32()),
        ("bits", pa.large_list(pa.uint64())),
        ("places", pa.large_list(pa.uint16())),
    ]
)


@dataclass(frozen=True)
class Header:
    baskets: int
    block_size: int
    items: tuple[Hashable, ...]
    distortion: Distortion | None
    seeded: bool
    floor: int = 0


def is_store(path: Path) -> bool:
    """By name or by content, so that neither a renamed nor a damaged file is read as text."""
    with suppress(OSError), path.open("rb") as file:
        return path.suffix.lower() == ".ppfm" or file.read(len(MAGIC)) == MAGIC
    return False


def check_name(path: StrPath) -> None:
    if Path(path).suffix.lower() != ".ppfm":
        raise InputError(f"{path} must end in .ppfm, the format that keeps baskets' distortion.")


def write(path: StrPath, header: Header, blocks: Iterable[Block]) -> None:
    """Write the blocks as they come, so that only one need be in memory."""
    check_name(path)
    fields = vars(header) | {"distortion": header.distortion and asdict(header.distortion)}
    text = json.dumps(fields, default=_plain_label).encode()
    metadata = {
        "ppfm.version": 2 if header.floor else 1,  # a reader of version 1 would ignore the floor
        "ppfm.header": text.decode(),
        "ppfm.crc32": zlib.crc32(text),
    }
    schema = SCHEMA.with_metadata({key: str(value) for key, value in metadata.items()})
    numbers = range(0, header.baskets, header.block_size)
    with written(path) as sink, pa.ipc.new_file(sink, schema) as file:
        for number, block in enumerate(progress(blocks, numbers, sink)):
            columns = [
                _array(block.codes),
                _array(block.counts),
                pa.LargeListArray.from_arrays(_array(block.bit_starts), _array(block.bits)),
                pa.LargeListArray.from_arrays(_array(block.place_starts), _array(block.places)),
            ]
            batch = pa.RecordBatch.from_arrays(columns, schema=schema)
            file.write_batch(batch, custom_metadata={"ppfm.crc32": _checksum(number, block)})


class Store:
    """An open file. Call it with a block's number; each block is checked when first read."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser().absolute()
        self._checked: set[int] = set()
        with self._reading(), self.path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._file = pa.ipc.open_file(pa.py_buffer(self._map))
            self.header = self._read_header(self._file.schema.metadata or {})

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self.fingerprint)

    @cached_property
    def fingerprint(self) -> tuple[int, ...]:
        """Tells this file from another of the same name, such as a later distortion."""
        with self._reading():
            ends = (0, self._file.num_record_batches - 1)
            parts = [self._file.get_batch_with_custom_metadata(number)[1] for number in ends]
            checksums = (int(part[b"ppfm.crc32"]) for part in [self._file.schema.metadata, *parts])
            return len(self._map), *checksums

    def __call__(self, number: int) -> Block:
        with self._reading():
            # Reading a mapped page past the end of the file would kill the process.
            _expect(self._map.size() >= len(self._map), "it was cut while in use")
            if len(self._map) > _BYTES_KEPT_MAPPED and hasattr(mmap, "MADV_DONTNEED"):
                self._map.madvise(mmap.MADV_DONTNEED)  # or the whole file would count as our memory
            batch, metadata = self._file.get_batch_with_custom_metadata(number)
            is_new = number not in self._checked
            batch.validate(full=is_new)
            bits, places = batch["bits"], batch["places"]
            columns = batch["item"], batch["count"], bits.offsets, bits.values, places.offsets
            block = Block(*map(_view, (*columns, places.values)))
            if is_new:
                is_intact = metadata["ppfm.crc32"].decode() == _checksum(number, block)
                _expect(is_intact, f"block {number} fails its checksum")
                _expect(
                    self._is_consistent(number, block), f"block {number} contradicts the header"
                )
                self._checked.add(number)
        return block

    def _read_header(self, metadata: dict[bytes, bytes]) -> Header:
        if b"ppfm.version" not in metadata:
            raise InputError(
                f"{self.path} is an Arrow file that ppfm did not write, or is damaged."
            )
        if (version := int(metadata[b"ppfm.version"])) > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade ppfm."
            )
        text = metadata[b"ppfm.header"]
        _expect(int(metadata[b"ppfm.crc32"]) == zlib.crc32(text), "the header fails its checksum")
        fields = json.loads(text)
        baskets, block_size = fields["baskets"], fields["block_size"]
        _expect(0 < block_size <= 2**16 and block_size % 64 == 0, "its block size is impossible")
        _expect(self._file.num_record_batches == -(-baskets // block_size), "blocks are missing")
        _expect(
            all(self._file.schema.field(f.name).type == f.type for f in SCHEMA), "wrong columns"
        )
        distortion = fields["distortion"] and Distortion(
            p=fields["distortion"]["p"], q=fields["distortion"]["q"]
        )
        items, floor = _tuples(fields["items"]), fields.get("floor", 0)
        _expect(isinstance(floor, int) and floor >= 0, "its floor is impossible")
        return Header(baskets, block_size, items, distortion, fields["seeded"], floor)

    def _is_consistent(self, number: int, block: Block) -> bool:
        """Kernels do not check their indexes, so a block from another writer must be exact."""
        length = min(self.header.block_size, self.header.baskets - number * self.header.block_size)
        words, listed = np.diff(block.bit_starts), np.diff(block.place_starts)
        has_bits = words > 0
        if np.any(words[has_bits] != words_for(length)) or np.any(listed[has_bits]):
            return False
        granules = block.bits.reshape(has_bits.sum(), words_for(length))
        listed[has_bits] = Block.dense(granules).counts
        falls = np.flatnonzero(block.places[1:] <= block.places[:-1]) + 1
        starts_a_list = np.zeros(len(block.places) + 1, bool)
        starts_a_list[block.place_starts] = True
        return bool(
            np.all(np.diff(block.codes, prepend=-1, append=len(self.header.items)) > 0)
            and np.array_equal(listed, block.counts)
            and np.all(block.places < length)
            and np.all(starts_a_list[falls])
            and not (length % 64 and np.any(granules[:, -1] >> np.uint64(length % 64)))
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            pa.ArrowException,
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            raise InputError(
                f"{self.path} is damaged ({error}). Copy or write it again."
            ) from error


def _reopen(path: Path, fingerprint: tuple[int, ...]) -> Store:
    """Unpickle a store. A worker parses its header, and checks each block, once for all tasks."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Every worker needs the file at that path."
        ) from error
    opened = _opened(path, status.st_ino, status.st_mtime_ns)
    if opened.fingerprint != fingerprint:
        raise InputError(f"{path} is no longer the file that was opened. Open it again.")
    return opened


@lru_cache(maxsize=2)
def _opened(path: Path, *version: int) -> Store:
    return Store(path)


def _view(array: pa.Array) -> np.ndarray:
    """As `array.to_numpy()`, which would import pandas."""
    kind = np.dtype(str(array.type))
    return np.frombuffer(array.buffers()[1] or b"", kind, len(array), array.offset * kind.itemsize)


def _array(values: np.ndarray) -> pa.Array:
    """As `pa.array(values)`, which would import pandas."""
    kind = pa.type_for_alias(values.dtype.name)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def _expect(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _checksum(number: int, block: Block) -> str:
    checksum = number  # so that blocks cannot change places unnoticed
    for column in block:
        checksum = zlib.crc32(column.data, checksum) if len(column) else checksum
    return str(checksum)


def _plain_label(label: Any) -> Any:
    if isinstance(label, np.integer | np.floating | np.bool_):
        return label.item()
    raise InputError(
        f"The item {label!r} cannot be stored. Use strings, numbers or tuples of them."
    )


def _tuples(value: list) -> tuple:
    return tuple(_tuples(part) if isinstance(part, list) else part for part in value)
