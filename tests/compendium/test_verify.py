import json

import pandas as pd
import pytest
from click.testing import CliRunner
from toy import ROOT

from ppfm import InputError
from ppfm import compendium as cp
from ppfm.cli import main
from ppfm.compendium import provenance
from ppfm.compendium.verify import verify

ROLES = {
    "by": ["k"],
    "counts": ["found"],
    "rates": {"hit": [], "risk": ["low", "high"]},
    "timings": ["seconds"],
}
TABLE = {
    "k": [1, 1, 2, 2, 3, 3],
    "found": [10**12, 10**12, 7, 7, 0, 0],
    "hit": [0.50, 0.51, 0.80, 0.81, None, None],
    "risk": 0.3,
    "low": 0.2,
    "high": 0.4,
    "seconds": [1, 1, 10, 10, 100, 100],
}


def write_run(folder, table=(), **changes):
    run = {"page": "01_x", "profile": "quick", "parameters": {"seed": 0, "n": 5}, "data": {}}
    run |= {"tables": {"t": ROLES}, "files": ["01_x/t.csv"]}
    (folder / "01_x").mkdir(parents=True)
    (folder / "01_x/run.json").write_text(json.dumps(run | changes))
    pd.DataFrame(TABLE | dict(table)).to_csv(folder / "01_x/t.csv", index=False)
    return folder


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "project_root", lambda: tmp_path)
    write_run(tmp_path / "reports/quick")
    return lambda *table, **changes: write_run(tmp_path / "own", *table, **changes)


@pytest.mark.parametrize(
    "table",
    [
        {},
        {"found": [1e12, 1e12, 7.0, 7.0, 0.0, 0.0], "k": [1.0, 1.0, 2.0, 2.0, 3.0, 3.0]},
        {"hit": [0.53, 0.54, 0.80, 0.78, None, None]},
        {"risk": 0.45, "low": 0.35, "high": 0.55},
        {"seconds": [20, 20, 250, 250, 1800, 1800]},
    ],
)
def test_what_agrees(own, table):
    outcome = verify(own(table))
    assert outcome.passed
    assert outcome.agreed == {"counts": 3, "rates": 6, "timings": 3}
    assert not outcome.not_compared


@pytest.mark.parametrize(
    ("table", "place"),
    [
        ({"found": [10**12 + 1, 10**12 + 1, 7, 7, 0, 0]}, "found at k = 1"),
        ({"found": [10**12, 10**12, 7, None, 0, 0]}, "found at k = 2"),
        ({"hit": [0.70, 0.71, 0.80, 0.81, None, None]}, "hit at k = 1"),
        ({"hit": [0.50, 0.51, None, None, None, None]}, "hit at k = 2"),
        ({"low": [0.41, 0.41, *[0.2] * 4], "risk": 0.42, "high": 0.5}, "risk at k = 1"),
        ({"seconds": [1, 1, 10, 10, 10, 10]}, "seconds at k = 3"),
    ],
)
def test_what_differs(own, table, place):
    result = CliRunner().invoke(main, ["verify", str(own(table))])
    assert result.exit_code == 1
    assert result.stdout.count("Differs") == 1
    assert place in result.stdout


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"parameters": {"seed": 0, "n": 6}}, "ran with other n"),
        ({"profile": "paper"}, "no published run"),
        ({"tables": {}}, "do not both record"),
        ({"table": {"k": [4, 4, 5, 5, 6, 6]}}, "6 results that only one run has"),
    ],
)
def test_comparing_nothing_is_a_failure(own, changes, reason):
    outcome = verify(own(**changes))
    assert not outcome.passed
    assert reason in str(outcome)
    assert str(outcome).endswith("Nothing could be compared.")


@pytest.mark.parametrize(
    ("changes", "differences"),
    [
        ({"parameters": {"seed": 1, "n": 5}}, 1),
        ({"data": {"tagging/flickr.csv.gz": "other"}}, 0),
        ({"data": {"T10 (generated)": "other"}}, 2),
    ],
)
def test_another_seed_excuses_counts_and_other_real_data_excuses_all(own, changes, differences):
    table = {"found": [10**12, 10**12, 8, 8, 0, 0], "hit": [0.7, 0.71, 0.8, 0.81, None, None]}
    outcome = verify(own(table, **changes))
    assert len(outcome.differences) == differences
    assert len(outcome.not_compared) == (differences < 2)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("run.json", "{", "damaged"),
        ("run.json", '{"page": "01_x"}', "damaged"),
        ("run.json", '{"loss": 1}', "holds no run"),
        ("t.csv", "a\n1", "Cannot compare"),
        ("t.csv", "", "t.csv"),
    ],
)
def test_a_damaged_run_is_bad_input(own, file, text, message):
    folder = own()
    (folder / "01_x" / file).write_text(text)
    with pytest.raises(InputError, match=message):
        verify(folder)


def test_a_folder_without_a_run_is_bad_input(tmp_path):
    assert CliRunner().invoke(main, ["verify", str(tmp_path)]).exit_code == 2


def test_a_record_names_only_its_own_columns():
    with pytest.raises(InputError, match="high"):
        cp.record("t", pd.DataFrame({"a": [1], "low": [0]}), rates={"a": ("low", "high")})


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_the_published_runs_can_be_verified(profile):
    outcome = verify(ROOT / "reports" / profile)
    assert outcome.passed
    assert len(outcome.agreed) == 3


@pytest.mark.parametrize(("generated", "differences"), [("same", 1), ("other", 0)])
def test_other_real_data_does_not_excuse_rows_on_generated_data(tmp_path, generated, differences):
    names = {"k": ["T (generated)"] * 2 + ["retail"] * 2 + ["bms1"] * 2}
    theirs = write_run(tmp_path / "a", names, data={"T (generated)": "same", "retail": "ours"})
    ours = write_run(
        tmp_path / "b", names | {"found": [1, 1, 1, 1, 0, 0]}, data={"T (generated)": generated}
    )
    assert len(verify(ours, theirs).differences) == differences


@pytest.mark.parametrize(("timings", "passed"), [([], False), (["seconds"], True)])
def test_a_lost_result_differs_unless_it_depends_on_the_machine(tmp_path, timings, passed):
    tables = {"t": ROLES | {"timings": timings}}
    theirs = write_run(tmp_path / "a", tables=tables)
    ours = write_run(tmp_path / "b", tables=tables)
    pd.DataFrame(TABLE)[:4].to_csv(ours / "01_x/t.csv", index=False)
    assert verify(ours, theirs).passed == passed
