"""The .ppfm file: an Arrow IPC file with a record batch for each block of baskets."""

import json
import mmap
import os
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from ppfm.baskets.distortion import Distortion, Origin
from ppfm.baskets.granules import Block, Source, words_for
from ppfm.errors import InputError
from ppfm.files import StrPath, atomic, check_output

FORMAT_VERSION = 2
_BYTES_KEPT_MAPPED = 2**27
_BYTES_A_SYNC = 2**27
_BITS, _PLACES = pa.large_list(pa.uint64()), pa.large_list(pa.uint16())
SCHEMA = pa.schema({"item": pa.int32(), "count": pa.int32(), "bits": _BITS, "places": _PLACES})
_SIGNS_OF_DAMAGE = pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError


def load(file: Path, distortion: Distortion | None = None) -> tuple[tuple, Source, Origin]:
    """The catalogue, baskets and origin of a .ppfm file. The baskets stay on disk."""
    store = Store(file)
    source = Source(store.baskets, len(store.items), store.block_size, store, on_disk=True)
    return store.items, source, store.origin.declared(distortion, is_known=True)


def save(
    path: StrPath, items: tuple, source: Source, origin: Origin, blocks: Iterable[Block]
) -> None:
    """Write blocks of the shape of `source` as they come, so that only one need be in memory."""
    check_output(path, [".ppfm"], origin.file)
    fields: dict[str, Any] = {
        "baskets": source.length,
        "block_size": source.block_size,
        "items": items,
        "distortion": origin.distortion and asdict(origin.distortion),
        "seeded": origin.seeded,
        "floor": origin.floor,
        "renamed": origin.renamed,
    }
    customers = None if origin.distortion else origin.customers  # no release says who bought what
    if customers is not None:
        customers = customers.astype("<i4")
        fields["customers_crc32"] = zlib.crc32(customers.data)
    header = json.dumps(fields, default=_plain_label).encode()
    version = "2" if origin.floor else "1"  # a reader of version 1 would ignore the floor
    schema = SCHEMA.with_metadata(
        {"ppfm.version": version, "ppfm.header": header, "ppfm.crc32": str(zlib.crc32(header))}
    )
    with atomic(path) as scratch, scratch.open("wb") as sink, pa.ipc.new_file(sink, schema) as file:
        for number, block in enumerate(progress(blocks, source.blocks, sink)):
            codes, counts, bit_starts, bits, place_starts, places = map(_array, block)
            bits = pa.LargeListArray.from_arrays(bit_starts, bits)
            places = pa.LargeListArray.from_arrays(place_starts, places)
            notes = {"ppfm.crc32": _checksum(number, block)}
            if customers is not None:
                own = customers[number * source.block_size :][: source.block_size]
                notes["ppfm.customers"] = b64encode(own.data).decode()
            file.write_batch(pa.record_batch([codes, counts, bits, places], schema=schema), notes)


def progress(blocks: Iterable[Block], numbers: Sized, file: BinaryIO) -> Iterator[Block]:
    """The blocks, with a bar on a terminal. Syncs often, since Ctrl-C cannot stop one long sync."""
    from tqdm import tqdm

    synced = 0
    for block in tqdm(blocks, total=len(numbers), unit="block", disable=None, delay=1, leave=False):
        yield block
        if file.tell() - synced > _BYTES_A_SYNC:
            os.fsync(file.fileno())
            synced = file.tell()


class Store:
    """An open file. Call it with a block's number; each block is checked when first read."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser().absolute()
        self._checked: set[int] = set()
        with self._reading(), self.path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._file = pa.ipc.open_file(pa.py_buffer(self._map))
            metadata = self._file.schema.metadata or {}
            fields = self._header(metadata)
            self.baskets, self.block_size = fields["baskets"], fields["block_size"]
            self.items = _tuples(fields["items"])
            blocks = range(self._file.num_record_batches)
            notes = [self._file.get_batch_with_custom_metadata(number)[1] for number in blocks]
            checksums = b" ".join(each[b"ppfm.crc32"] for each in [metadata, *notes])
            self.fingerprint = sha256(checksums).hexdigest()  # tells it from others of its name
            customers = None
            if (checksum := fields.get("customers_crc32")) is not None:
                codes = b"".join(b64decode(each[b"ppfm.customers"]) for each in notes)
                _expect(zlib.crc32(codes) == checksum, "its customers have changed")
                customers = np.frombuffer(codes, "<i4").reshape(self.baskets)
            noise = fields["distortion"]
            self.origin = Origin(
                noise and Distortion(p=noise["p"], q=noise["q"]),
                fields["seeded"],
                file=self.path,
                floor=fields["floor"],
                customers=customers,
                renamed=fields["renamed"],
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self.fingerprint)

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
            block = Block(*map(np.from_dlpack, (*columns, places.values)))  # without pandas
            if is_new:
                is_intact = metadata["ppfm.crc32"].decode() == _checksum(number, block)
                _expect(is_intact, f"block {number} fails its checksum")
                _expect(self._is_consistent(number, block), f"block {number} is inconsistent")
                self._checked.add(number)
        return block

    def _header(self, metadata: dict[bytes, bytes]) -> dict[str, Any]:
        if b"ppfm.version" not in metadata:
            raise InputError(f"{self.path} is damaged, or is an Arrow file from another program.")
        if (version := int(metadata[b"ppfm.version"])) > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade ppfm."
            )
        text = metadata[b"ppfm.header"]
        _expect(int(metadata[b"ppfm.crc32"]) == zlib.crc32(text), "the header fails its checksum")
        fields = {"floor": 0, "renamed": False} | json.loads(text)
        baskets, block_size, floor = fields["baskets"], fields["block_size"], fields["floor"]
        _expect(0 < block_size <= 2**16 and block_size % 64 == 0, "its block size is impossible")
        _expect(self._file.num_record_batches == -(-baskets // block_size), "blocks are missing")
        _expect(isinstance(floor, int) and floor >= 0, "its floor is impossible")
        types = [self._file.schema.field(name).type for name in SCHEMA.names]
        _expect(types == SCHEMA.types, "its columns are wrong")
        return fields

    def _is_consistent(self, number: int, block: Block) -> bool:
        """Kernels do not check their indexes, so a block from another writer must be exact."""
        length = min(self.block_size, self.baskets - number * self.block_size)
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
            np.all(np.diff(block.codes, prepend=-1, append=len(self.items)) > 0)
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
        except _SIGNS_OF_DAMAGE as error:
            raise InputError(f"{self.path} is damaged ({error}). Copy or write it again.") from None


def _reopen(path: Path, fingerprint: str) -> Store:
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
    raise InputError(f"The item {label!r} cannot be stored. Use strings, numbers or tuples.")


def _tuples(value: list) -> tuple:
    return tuple(_tuples(part) if isinstance(part, list) else part for part in value)
