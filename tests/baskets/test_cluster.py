"""A real cluster: separate processes on loopback."""

import os
import pickle
import socket
import sys
from unittest import mock

import numpy as np
import psutil
import pytest

import ppfm
from ppfm.baskets import granules
from ppfm.baskets.counters import cluster as counting
from ppfm.baskets.counters import fast
from ppfm_studies.benchmark.scaling import local_cluster

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, counting.connect(cluster.scheduler_address) as connected:
        yield connected


@pytest.fixture(scope="module")
def plain():
    with mock.patch.object(granules, "BLOCK_SIZE", 1024):
        return ppfm.quest("T8I4D9001N60", patterns=40)


@pytest.fixture(scope="module")
def noisy(plain, tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "noisy.ppfm"
    ppfm.distort(plain, p=0.8, q=0.95, seed=1).save(path)
    return ppfm.read_baskets(path)


def test_the_local_cluster_listens_on_loopback_only(client):
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_baskets_in_memory_give_the_same_answer_in_other_processes(client, plain):
    assert os.getpid() not in client.run(os.getpid).values()
    expected = ppfm.mine(plain, 0.03).supports()
    assert max(map(len, expected)) > 3
    assert ppfm.mine(plain, 0.03, client=client).supports() == expected


@pytest.mark.parametrize("estimator", ["unbiased", "shrinkage"])
def test_a_store_gives_the_same_estimates(client, noisy, estimator):
    assert len(noisy.source.blocks) > 4
    there, here = (
        ppfm.mine(noisy, 0.04, estimator=estimator, client=each).to_pandas()
        for each in (client, None)
    )
    assert there.equals(here)


@pytest.mark.parametrize("purchases", [2**26, 5000])
def test_a_wide_catalogue_gives_the_same_pairs(client, purchases):
    with mock.patch.object(granules, "BLOCK_SIZE", 256):
        wide = ppfm.quest("T6I3D2KN20K", patterns=2000)
    expected = ppfm.mine(wide, min_count=4, max_size=3).supports()
    with mock.patch.object(fast, "_PORTION_PURCHASES", purchases):
        found = ppfm.mine(wide, min_count=4, max_size=3, client=client)
    assert found.effort.candidates[1] < 10**5  # not every pair
    assert found.supports() == expected


def test_a_worker_that_dies_in_a_task_changes_nothing(client, noisy, tmp_path):
    mark = tmp_path / "died"

    run = pickle.dumps(counting._run)  # by name, so that a worker finds the real one

    def die_once(portion, job):
        if any(candidates.size == 3 for candidates in pickle.loads(job)[-1]):
            try:
                mark.touch(exist_ok=False)
                os.kill(os.getpid(), 9)
            except FileExistsError:
                pass
        return pickle.loads(run)(portion, job)

    before = set(client.run(os.getpid).values())
    with mock.patch.object(counting, "_run", die_once):
        found = ppfm.mine(noisy, 0.04, estimator="unbiased", client=client)
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert found.supports() == ppfm.mine(noisy, 0.04, estimator="unbiased").supports()


def test_a_file_that_the_workers_cannot_see_is_named(client, plain, tmp_path):
    plain.save(path := tmp_path / "gone.ppfm")
    stored = ppfm.read_baskets(path)
    path.unlink()
    with pytest.raises(ppfm.InputError, match=r"gone\.ppfm.*worker"):
        ppfm.mine(stored, 0.1, client=client)


def test_a_wrong_client_or_algorithm_is_refused(client):
    with pytest.raises(ppfm.InputError, match=r"dask\.distributed\.Client"):
        ppfm.mine([[1]], 1, client=np.pi)
    with pytest.raises(ppfm.InputError, match="needs 'fast'"):
        ppfm.mine([[1]], 1, client=client, algorithm="bemask")


def test_no_address_is_no_client():
    with counting.connect(None) as nothing:
        assert nothing is None


def test_a_silent_scheduler_is_named():
    with socket.socket() as ours, mock.patch.object(counting, "_PATIENCE", 0.2):
        ours.bind(("127.0.0.1", 0))  # and never listens
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with (
            pytest.raises(ppfm.InputError, match=f"answers at '{address}'"),
            counting.connect(address),
        ):
            pass


def test_a_missing_extra_is_named():
    with (
        mock.patch.dict(sys.modules, distributed=None),
        pytest.raises(ppfm.InputError, match=r"ppfm\[distributed\]"),
    ):
        ppfm.mine([[1]], 1, client=object())
