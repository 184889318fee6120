import json
import os
import pickle
import subprocess
import sys
import zlib
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import ppfm
from ppfm.baskets import store
from ppfm.baskets.granules import Block

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1.ppfm"


VERSION_2 = VERSION_1.with_name("version-2.ppfm")
WITH_CUSTOMERS = VERSION_1.with_name("customers.ppfm")


def version_1_rows():
    """What the fixture holds: two blocks, both kinds of granule and every kind of label."""
    periods = {7: 3, 2.5: 1000, "007": 2, "crème": 65_540, ("a", 1): 5}
    return [tuple(item for item, n in periods.items() if at % n == 0) for at in range(65_601)]


def rewrite(source, target, **metadata):
    reader = pa.ipc.open_file(source)
    schema = reader.schema.with_metadata(
        reader.schema.metadata | {k.encode(): v for k, v in metadata.items()}
    )
    with pa.ipc.new_file(target, schema) as writer:
        for number in range(reader.num_record_batches):
            writer.write_batch(*reader.get_batch_with_custom_metadata(number))


def test_version_1_opens_whole():
    baskets = ppfm.read_baskets(VERSION_1)
    assert baskets.items == (2.5, 7, "007", "crème", ("a", 1))
    assert baskets.distortion == ppfm.Distortion(p=0.5, q=0.97)
    assert baskets.private
    assert baskets.origin.floor == 0
    assert list(map(set, baskets)) == list(map(set, version_1_rows()))


def test_version_2_opens_whole_with_its_floor():
    baskets = ppfm.read_baskets(VERSION_2)
    assert baskets.items == (2.5, 7, "007", "crème", ("a", 1))
    assert (baskets.distortion, baskets.origin.floor) == (ppfm.Distortion(p=0.5, q=0.97), 15)
    assert list(map(set, baskets)) == list(map(set, version_1_rows()[:2100]))
    assert len(baskets.source.blocks) == 3


@pytest.mark.parametrize(("items", "version"), [(None, b"2"), ([1], b"1")])
def test_only_a_floor_shuts_out_readers_of_version_1(items, version, tmp_path):
    ppfm.distort([[1]] * 99, item_epsilon=2, items=items).save(tmp_path / "x.ppfm")
    ppfm.read_baskets(tmp_path / "x.ppfm").save(tmp_path / "copy.ppfm")
    assert pa.ipc.open_file(tmp_path / "copy.ppfm").schema.metadata[b"ppfm.version"] == version


@pytest.mark.parametrize("rows", [[[]], [[np.int64(1), "1"], []], version_1_rows()[:130]])
def test_round_trip(rows, tmp_path):
    ppfm.Baskets(rows).save(tmp_path / "x.ppfm")
    (tmp_path / "x.ppfm").rename(tmp_path / "renamed.csv")
    again = ppfm.read_baskets(tmp_path / "renamed.csv")
    assert list(again) == list(ppfm.Baskets(rows)) == list(pickle.loads(pickle.dumps(again)))
    assert again.distortion is None


def test_no_damaged_byte_changes_the_answer_unnoticed(tmp_path):
    baskets = ppfm.Baskets([[1, 2], [1]] * 70 + [[3]], ppfm.Distortion(p=0.5, q=0.97))
    baskets.save(tmp_path / "x.ppfm")
    content, refused = (tmp_path / "x.ppfm").read_bytes(), 0
    for at in range(0, len(content), 3):
        damaged = tmp_path / f"{at}.ppfm"
        damaged.write_bytes(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
        refused += 1
        with suppress(ppfm.InputError):
            again = ppfm.read_baskets(damaged)
            assert (list(again), again.distortion) == (list(baskets), baskets.distortion)
            refused -= 1
    assert refused > 100


@pytest.mark.parametrize("length", [0, 5, 2000])
def test_a_cut_file_is_refused(length, tmp_path):
    (tmp_path / "x.ppfm").write_bytes(VERSION_1.read_bytes()[:length])
    with pytest.raises(ppfm.InputError, match=r"x.ppfm is damaged"):
        ppfm.read_baskets(tmp_path / "x.ppfm")


@pytest.mark.parametrize("places", [None, [1, 1], [2, 1], [1, 3]])
def test_a_block_that_overruns_or_repeats_its_baskets_is_refused(places, tmp_path):
    block = Block.dense(np.array([[255]], np.uint64))
    if places:
        lists = np.array([0, 0]), block.bits[:0], np.array([0, 2]), np.array(places, np.uint16)
        block = Block(block.codes, np.array([2], np.int32), *lists)
    shape = ppfm.Baskets([["a"]] * 3)
    store.save(tmp_path / "x.ppfm", shape.items, shape.source, shape.origin, [block])
    with pytest.raises(ppfm.InputError, match="inconsistent"):
        list(ppfm.read_baskets(tmp_path / "x.ppfm"))


def test_a_file_that_is_cut_while_in_use_is_refused(tmp_path):
    (tmp_path / "x.ppfm").write_bytes(VERSION_1.read_bytes())
    baskets = ppfm.read_baskets(tmp_path / "x.ppfm")
    os.truncate(tmp_path / "x.ppfm", 10)
    with pytest.raises(ppfm.InputError, match="cut while in use"):
        baskets.counts()


def test_a_worker_opens_a_store_once_and_refuses_another_of_its_name(tmp_path):
    path = tmp_path / "x.ppfm"
    ppfm.distort([[1]] * 999, item_epsilon=1, items=range(500)).save(path)
    sent = pickle.dumps(ppfm.read_baskets(path).source)
    assert len(sent) < 1000
    assert pickle.loads(sent).fetch is pickle.loads(sent).fetch
    ppfm.distort([[1]] * 999, item_epsilon=1, items=range(500)).save(path)
    with pytest.raises(ppfm.InputError, match="no longer the file"):
        pickle.loads(sent)


@pytest.mark.parametrize("changed", [0, 70, 140, 199])
def test_a_worker_refuses_a_store_that_differs_in_any_one_block(changed, tmp_path, monkeypatch):
    monkeypatch.setattr("ppfm.baskets.granules.BLOCK_SIZE", 64)
    rows = [[at % 2] for at in range(200)]
    ppfm.Baskets(rows).save(tmp_path / "x.ppfm")
    sent = pickle.dumps(ppfm.read_baskets(tmp_path / "x.ppfm").source)
    assert len(pickle.loads(sent).blocks) == 4
    rows[changed] = [1 - changed % 2]
    ppfm.Baskets(rows).save(tmp_path / "x.ppfm")
    with pytest.raises(ppfm.InputError, match="no longer the file"):
        pickle.loads(sent)


def test_customers_survive_in_the_fixture_and_in_a_copy(tmp_path):
    ppfm.read_baskets(WITH_CUSTOMERS).save(tmp_path / "copy.ppfm")
    for baskets in map(ppfm.read_baskets, [WITH_CUSTOMERS, tmp_path / "copy.ppfm"]):
        assert baskets.origin.customers.tolist() == [at % 7 - 1 for at in range(150)]
        assert list(map(set, baskets)) == list(map(set, version_1_rows()[:150]))
    assert ppfm.read_baskets(VERSION_2).origin.customers is None


def test_distorted_baskets_are_stored_without_customers(tmp_path):
    baskets = ppfm.read_baskets(WITH_CUSTOMERS)
    ppfm.distort(baskets, item_epsilon=1, items=[7]).save(tmp_path / "release.ppfm")
    baskets.origin = replace(baskets.origin, distortion=ppfm.Distortion(p=0.5, q=0.97))
    baskets.save(tmp_path / "declared.ppfm")
    for name in "release.ppfm", "declared.ppfm":
        assert b"customers" not in (tmp_path / name).read_bytes()


def test_changed_customers_are_refused(tmp_path):
    written, other = (b64encode(np.array(codes, "<i4").data) for codes in ([-1, 0, 1], [-1, 0, 2]))
    (tmp_path / "x.ppfm").write_bytes(WITH_CUSTOMERS.read_bytes().replace(written, other))
    with pytest.raises(ppfm.InputError, match="customers have changed"):
        ppfm.read_baskets(tmp_path / "x.ppfm")


def test_dropping_mapped_pages_changes_no_answer(monkeypatch):
    monkeypatch.setattr(store, "_BYTES_KEPT_MAPPED", 0)
    assert list(map(set, ppfm.read_baskets(VERSION_2))) == list(map(set, version_1_rows()[:2100]))


WRITE_AND_FAIL = """
import os, resource, signal, sys
from pathlib import Path
from ppfm.baskets import store
def blocks():
    yield opened(0)
    assert "pandas" not in sys.modules
    {fault}
    yield opened(1)
opened = store.Store(sys.argv[1])
store.save(sys.argv[2], *store.load(Path(sys.argv[1])), blocks())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals and a limit on file size")
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", ""),
        ("os.kill(os.getpid(), signal.SIGINT)", "KeyboardInterrupt"),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))", "InputError: Cannot write"),
    ],
)
def test_a_kill_or_a_full_disk_in_mid_write_leaves_the_earlier_file(fault, message, tmp_path):
    (path := tmp_path / "x.ppfm").write_bytes(VERSION_2.read_bytes())
    script = WRITE_AND_FAIL.format(fault=fault)
    command = [sys.executable, "-B", "-c", script, VERSION_1, path]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode
    assert message in ended.stderr if message else ended.returncode == -9
    assert path.read_bytes() == VERSION_2.read_bytes()
    assert not message or list(tmp_path.iterdir()) == [path]


def test_more_metadata_is_ignored_and_a_later_version_is_refused(tmp_path):
    header = json.loads(pa.ipc.open_file(VERSION_1).schema.metadata[b"ppfm.header"])
    text = json.dumps(header | {"note": "new"}).encode()
    extended = {"ppfm.header": text, "ppfm.crc32": str(zlib.crc32(text)), "owner": "x"}
    rewrite(VERSION_1, tmp_path / "more.ppfm", **extended)
    assert len(ppfm.read_baskets(tmp_path / "more.ppfm")) == 65_601
    rewrite(VERSION_1, tmp_path / "later.ppfm", **{"ppfm.version": "3"})
    with pytest.raises(ppfm.InputError, match=r"later.ppfm .* Upgrade"):
        ppfm.read_baskets(tmp_path / "later.ppfm")


def test_another_distortion_is_refused():
    with pytest.raises(ppfm.InputError, match="carry"):
        ppfm.read_baskets(VERSION_1, distortion=ppfm.Distortion(p=0.9, q=0.9))


def test_a_failed_save_loses_nothing(tmp_path):
    path = tmp_path / "x.ppfm"
    ppfm.Baskets([[1]]).save(path)
    with pytest.raises(ppfm.InputError, match="cannot be stored"):
        ppfm.Baskets([[object()]]).save(path)
    with pytest.raises(ppfm.InputError, match="is an input"):
        ppfm.distort(ppfm.read_baskets(path), p=0.5, q=0.97, items=[1]).save(path)
    with pytest.raises(ppfm.InputError, match="is an input"):
        ppfm.mine(ppfm.read_baskets(path), 1).to_csv(path)
    with pytest.raises(ppfm.InputError, match=r"ends in \.ppfm"):
        ppfm.Baskets([[1]]).save(tmp_path / "x.csv")
    assert list(ppfm.read_baskets(path)) == [(1,)]
    assert list(tmp_path.iterdir()) == [path]
