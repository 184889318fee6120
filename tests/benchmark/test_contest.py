from itertools import product
from unittest import mock

import numpy as np
import oracles
import pandas as pd
import pytest

import ppfm
from ppfm_studies.benchmark import contest, tools
from ppfm_studies.benchmark.processes import Stopped, Worker
from ppfm_studies.benchmark.worker import Session, fingerprint

# Item 4 is in every basket, and {0, 1} is exactly at the threshold: both trip a careless call.
ROWS = [[0, 1, 4], [0, 1, 2, 4], [1, 2, 4], [0, 3, 4], [2, 4], [1, 4], [4], [0, 2, 4]]


@pytest.fixture
def path(tmp_path):
    return contest.write_fimi(ppfm.Baskets(ROWS), tmp_path / "rows.dat")


@pytest.mark.parametrize("tool", [name for name in tools.TOOLS if "distorted" not in name])
def test_each_tool_is_driven_to_the_right_answer(tool, path):
    pytest.importorskip(tools.TOOLS[tool].module)
    counts = {each: oracles.count(ROWS, each) for each in oracles.frequent(ROWS, 2 / 8)}
    rules = [
        (each - {item}, item)
        for each in counts
        for item in each
        if len(each) > 1 and counts[each] >= counts[each - {item}] / 2
    ]
    larger = {each: [counts[other] for other in counts if each < other] for each in counts}
    answers = {
        "mine": counts.items(),
        "frame": counts.items(),
        "closed": [(each, count) for each, count in counts.items() if count not in larger[each]],
        "maximal": [(each, count) for each, count in counts.items() if not larger[each]],
        "rules": rules,
    }
    session = Session(tool)
    session.load(str(path))
    for task, algorithm in product(answers, session.tool.algorithms):
        if hasattr(session.tool, task):
            for source in [str(path)] if task == "frame" else [str(path), None]:
                session.run(task, source, 2, algorithm)
                assert task != "frame" or type(session.found["itemsets"].iloc[0]) is frozenset
                assert session.answer(task, 8)["answer"] == fingerprint(answers[task])


@pytest.mark.parametrize("end", ["", "\n"])
def test_the_peers_parser_keeps_the_last_basket(end, tmp_path):
    (tmp_path / "x").write_text(f"1 2 \n\n30{end}")
    assert tools.Rusket().read(tmp_path / "x").tolil().rows.tolist() == [[1, 2], [], [30]]


def test_a_contest_checks_answers_and_shows_an_absent_peer(path, tmp_path):
    race, case = contest.Contest(tmp_path, 1, 1), contest.Case.of(path, 25, "mine", 60)
    with mock.patch.object(tools.Rusket, "module", "no_such_module"):
        assert race.run("rusket", case, "file")["status"] == "absent"
    warm, whole = race.run("ppfm", case, "memory"), race.run("ppfm", case, "process")
    race.close()
    expected = [(each, 8 * share) for each, share in oracles.frequent(ROWS, 0.25).items()]
    assert warm["answer"] == whole["answer"] == fingerprint(expected)
    assert "MB" not in warm
    assert 50 < whole["MB"] < 500


def test_a_worker_is_stopped_at_the_limit_and_reports_a_failure(tmp_path):
    (tmp_path / "x").write_text(" ".join(map(str, range(60))))
    worker = Worker("ppfm")
    with pytest.raises(Stopped, match="time limit"):
        worker.ask("run", 0, task="mine", path=str(tmp_path / "x"), least=1, algorithm="fast")
    assert worker.process is None
    with pytest.raises(Stopped, match="failed: FileNotFoundError"):
        Worker("pyfim").ask("load", path=str(tmp_path / "missing"))


def test_leads_take_the_fastest_peer_or_else_the_limit():
    runs = pd.DataFrame(
        [
            ("a", "ppfm", "finished", 2, 10),
            ("a", "pyfim", "finished", 90, 20),
            ("a", "rusket", "finished", 60, 40),
            ("b", "ppfm", "finished", 2, 10),
            ("b", "pyfim", "time limit", np.nan, np.nan),
            ("c", "ppfm", "finished", 2, 10),
            ("c", "pyfim", "absent", np.nan, np.nan),
        ],
        columns=["case", "tool", "status", "seconds", "MB"],
    ).assign(algorithm="eclat", limit=30)
    found = contest.leads(runs)
    assert list(found["times as fast"].items()) == [("a", 30), ("b", 15)]
    assert found.loc["a"].tolist() == ["rusket eclat", 30, 0.25]
    assert contest.table(runs).pyfim.tolist() == ["90", "time limit", "absent"]
    assert contest.table(runs[runs.case == "c"]).loc["c"].tolist() == ["2", "absent", "", ""]


def test_a_close_race_on_the_first_baskets_is_run_again_on_all(path, tmp_path):
    on_part = {"fpgrowth": 3.0, "eclat": 1.1, "negfin": 1.0, "fin": 9.0}
    on_all = {"fpgrowth": 1.0, "eclat": 2.0, "negfin": 5.0, "fin": 1.0}

    def ready(tool, loaded):
        times = on_all if loaded == path else on_part
        return mock.Mock(ask=lambda *_, algorithm, **__: {"seconds": times[algorithm]})

    race = contest.Contest(tmp_path, 1, 4)
    with mock.patch.object(contest, "_TRIAL_BASKETS", 4), mock.patch.object(race, "_ready", ready):
        assert race._best_algorithm("rusket", contest.Case.of(path, 25, "mine", 60)) == "eclat"
