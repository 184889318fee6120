import base64
import io
import json
import re

import nbformat
import pytest
from toy import TOY, toy_project, write_notebook

from ppfm import InputError
from ppfm.compendium import data as datasets
from ppfm.compendium import execution, ledger, provenance
from ppfm.compendium.execution import execute, records
from ppfm.compendium.runner import copy_notebooks, private_report, reproduce
from ppfm.errors import NotebookError
from ppfm_studies import summaries

ROOT = provenance.project_root()
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@pytest.fixture
def project(tmp_path):
    return toy_project(tmp_path)


def test_a_sweep_resumes_and_a_failure_spoils_nothing(project):
    data, out = project / "data", project / "out"

    def published():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    (data / "break").touch()
    with pytest.raises(NotebookError, match=r"failed at square\(x=2\): interrupted"):
        reproduce(data=data, out=out, root=project)
    assert published() == {}

    (data / "break").unlink()
    reproduce(data=data, out=out, root=project)
    assert (data / "calls").read_text() == "012" + "2"
    assert (out / "01_toy/squares.csv").read_text().split() == ["x,y", "0,0.0", "1,0.1", "2,0.4"]
    run = json.loads((out / "01_toy/run.json").read_bytes())
    page, index = ((out / name).read_text("utf-8") for name in ("01_toy.html", "ledger.html"))
    footer = page[page.index("<footer>") :]
    for fact in (
        "scale = 0.1",
        "Seed",
        run["data"]["input"],
        "numba",
        run["commit"],
        run["hardware"],
    ):
        assert fact in footer
    assert "blank" in re.search("<img alt=.*? src=", page)[0]
    assert '<a href="01_toy.html#fig-7">P, Fig 7</a>' in index
    papers, _, ours = index.rpartition("Our own goals</h2>")
    assert ">partly: 2 of 3 checks pass<" in papers
    assert "Our data may be at fault. Too few." in papers
    assert "&lt;Ours&gt;" in ours
    assert ">met<" in ours
    assert "Ours" not in papers
    front = (out / "index.html").read_text("utf-8")
    assert ">met<" in front.partition("What we add</h2>")[2]  # from whichever page
    assert '"finding">&lt;script&gt;' in summaries.paper_html(ledger.read_pages(out), "Fig 7")
    assert (out / "01_toy/fig-7.csv").read_bytes() == (out / "01_toy/squares.csv").read_bytes()
    assert (out / "01_toy/fig-7.pdf").read_bytes().startswith(b"%PDF")
    assert r"a\_b" in (out / "01_toy/table-1.tex").read_text()
    assert 50 < run["memory"] < 2000
    assert f"{run['memory']} MiB" in index
    for html in (page, index):
        assert not re.search(r"<script|stylesheet|src=.http", html)
        assert str(project) not in html

    before = published()
    (data / "break").touch()
    (data / "input").write_text("other data")
    with pytest.raises(NotebookError):
        reproduce(data=data, out=out, root=project)
    assert (data / "calls").read_text() == "0122" + "012"
    assert published() == before


def test_other_parameters_or_code_start_a_sweep_again(project):
    notebook, data = project / "notebooks/01_toy.ipynb", {"data": str(project / "data")}
    execute(notebook, data)
    execute(notebook, data | {"scale": 2})
    write_notebook(notebook, TOY.replace("x * x", "x**2"))
    execute(notebook, data)
    assert (project / "data/calls").read_text() == "012" * 3


@pytest.mark.parametrize("source", ["import sys; sys.exit(0)", "import os; os._exit(0)"])
def test_a_notebook_that_stops_early_has_failed(tmp_path, source):
    write_notebook(tmp_path / "x.ipynb", source, "print('never')")
    with pytest.raises(NotebookError):
        execute(tmp_path / "x.ipynb", {})


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("scal: 1", {}, "Did you mean scale"),
        ("scale: [1", {}, "not valid YAML"),
        ("", {"sed": "1"}, "Did you mean seed"),
        ("", {"scale": "big"}, "same kind"),
        ("", {"seed": "1.5"}, "same kind"),
    ],
)
def test_bad_parameters_are_refused_before_anything_runs(project, text, settings, message):
    (project / "experiments/quick/01_toy.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        reproduce(out=project / "out", settings=settings, root=project)
    assert not (project / "out").exists()


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_clean_and_their_defaults_are_the_quick_profile(notebook):
    import papermill

    assert not any(cell.get("outputs") for cell in nbformat.read(notebook, 4).cells)
    defaults = execution.default_parameters(notebook)
    assert papermill.inspect_notebook(str(notebook)).keys() == defaults.keys()
    quick, paper = (
        execution.parameters_from_file(
            ROOT / "experiments" / profile / f"{notebook.stem}.yaml", defaults
        )
        for profile in ("quick", "paper")
    )
    assert defaults | quick == defaults
    assert paper


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_runner_can_tell_which_files_a_notebook_needs(notebook):
    code = "\n".join(cell.source for cell in nbformat.read(notebook, 4).cells)
    assert bool(datasets.named_in(code)) == ("data" in execution.default_parameters(notebook))


def test_missing_data_is_reported_before_anything_runs(tmp_path):
    (tmp_path / "baskets").mkdir()
    (tmp_path / "baskets/retail.dat").touch()
    with pytest.raises(InputError, match=r"lacks baskets/groceries.csv, baskets/bms1.txt\. "):
        reproduce(["1", "4"], data=tmp_path, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_copies_are_whole_and_edits_are_never_overwritten(tmp_path):
    copy_notebooks(tmp_path)
    assert [path.name for path in sorted(tmp_path.glob("notebooks/*"))] == [
        path.name for path in NOTEBOOKS
    ]
    edited = tmp_path / "experiments/quick/01_granules.yaml"
    edited.write_text("draw: 1")
    with pytest.raises(InputError, match="Did you mean draws"):
        reproduce(["1"], root=tmp_path, out=tmp_path / "out")
    with pytest.raises(InputError, match="your edits"):
        copy_notebooks(tmp_path)
    assert edited.read_text() == "draw: 1"


def test_a_private_report_stands_alone_and_leaves_nothing_behind(project, monkeypatch):
    monkeypatch.setattr(provenance, "project_root", lambda: project)
    monkeypatch.setenv("PPFM_CACHE", str(project / "cache"))
    out = project / "out/report.html"
    findings = private_report("01_toy", {"data": project / "data"}, out)
    page = out.read_text("utf-8")
    assert findings == ["<script>window.ran = true</script>"]
    assert not re.search("<a |<script|<nav", page)
    assert str(project) not in page
    assert out.stat().st_mode & 0o077 == 0
    assert not (project / "cache").exists()

    with pytest.raises(InputError, match="lacks input"):
        private_report("01_toy", {"data": project / "notebooks"}, out)
    assert list(out.parent.iterdir()) == [out]
    assert out.read_text("utf-8") == page


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_bars_reach_a_terminal_and_nothing_else(tmp_path, monkeypatch, is_terminal):
    bar = "from ppfm import compendium as cp; from tqdm import tqdm; cp.start()\n"
    write_notebook(tmp_path / "x.ipynb", bar + "list(tqdm(range(3), 'Linking', disable=None))")
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stderr)
    execute(tmp_path / "x.ipynb", {})
    assert ("Linking" in stderr.getvalue()) == is_terminal


@pytest.mark.parametrize(
    "name", ["index.html", "ledger.html", "ledger.csv", "01_toy.html", "01_toy/squares.csv"]
)
def test_a_file_that_no_run_wrote_is_kept(project, name):
    mine = project / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="not from an earlier run"):
        reproduce(data=project / "data", out=project / "out", root=project)
    assert mine.read_text() == "mine"
    assert not (project / "data/calls").exists()


def test_a_bare_notebook_runs_again_and_shows_no_folder_of_its_input(project):
    cell = nbformat.v4.new_code_cell('path = ""', metadata={"tags": ["parameters"]})
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), project / "notebooks/01_toy.ipynb")
    (project / "experiments/quick/01_toy.yaml").write_text("")
    for _ in range(2):
        reproduce(out=project / "out", settings={"path": str(project / "shop.csv")}, root=project)
    for name in ("01_toy.html", "01_toy/run.json"):
        text = (project / "out" / name).read_text("utf-8")
        assert "shop.csv" in text
        assert str(project) not in text


def test_the_trade_leaves_out_a_setting_that_the_miner_refuses():
    settings = {"generated": "T5I2D10KN20", "ps": [0.5, 0.9], "qs": [0.9, 0.99], "draws": 1}
    executed = execute(ROOT / "notebooks/04_privacy_and_accuracy.ipynb", settings)
    files = {file["name"]: file["content"] for file in records(executed, "file")}
    trials = base64.b64decode(files["trials.csv"]).decode()
    assert ",0.5,0.99," in trials
    assert ",0.5,0.9," not in trials


def test_own_data_gets_no_verdict_and_unused_data_is_named(project, capsys):
    code = f"""
from ppfm import compendium as cp
cp.start(paper="P")
cp.own_file({str(project / "data/input")!r})
cp.claim("Fig 1", "s", measured="m", test="t", checks=[True])
"""
    cell = nbformat.v4.new_code_cell("seed = 0", metadata={"tags": ["parameters"]})
    notebook = nbformat.v4.new_notebook(cells=[cell, nbformat.v4.new_code_cell(code)])
    nbformat.write(notebook, project / "notebooks/01_toy.ipynb")
    (project / "experiments/quick/01_toy.yaml").write_text("")
    reproduce(data=project / "data", out=project / "out", root=project)
    assert "--data is not used by 01_toy" in capsys.readouterr().err

    (project / "out/01_toy.html").unlink()  # as in an installed package, which has no pages
    (claim,) = summaries.claims(ledger.read_pages(project / "out"))
    assert (claim["verdict"], claim["url"]) == (ledger.NO_VERDICT, "")
