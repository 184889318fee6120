import json
import re
import shutil

import nbformat
import pytest
from nbformat import v4

from ppfm import InputError
from ppfm.compendium import parameters, provenance
from ppfm.compendium.execution import NotebookError, execute
from ppfm.compendium.runner import reproduce

ROOT = provenance.project_root()
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
TOY = """
import pathlib
import matplotlib.pyplot as plt
from ppfm import compendium as cp

def square(x):
    with open(pathlib.Path(data) / "calls", "a") as calls:
        calls.write(str(x))
    if x == 2 and (pathlib.Path(data) / "break").exists():
        raise RuntimeError("interrupted")
    return {"y": x * x * scale}

cp.start()
cp.data_file(data, "input")
frame = cp.sweep(square, [{"x": x} for x in range(3)])
cp.record("squares", frame)
cp.figure(plt.figure(), alt='a "blank" figure')
cp.finding("<script>alert(1)</script>")
cp.claim(paper="P", source="<T>", says="s", measured="m", test="t", checks=frame.y > 0)
"""


def write_notebook(path, *sources):
    settings = v4.new_code_cell(
        'seed = 0\ndata = ""\nscale = 1.0', metadata={"tags": ["parameters"]}
    )
    cells = [v4.new_markdown_cell("# Toy"), settings, *map(v4.new_code_cell, sources)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    nbformat.write(v4.new_notebook(cells=cells, metadata=metadata), path)


@pytest.fixture
def project(tmp_path):
    for folder in ("notebooks", "experiments/quick", "data"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("notebooks/00_ledger.ipynb", "experiments/quick/00_ledger.yaml"):
        shutil.copy(ROOT / name, tmp_path / name)
    write_notebook(tmp_path / "notebooks/01_toy.ipynb", TOY)
    (tmp_path / "experiments/quick/01_toy.yaml").write_text("scale: 1e-1\n")
    (tmp_path / "data/input").write_text("a")
    return tmp_path


def test_a_sweep_resumes_and_a_failure_spoils_nothing(project):
    data, out = project / "data", project / "out"

    def published():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    (data / "break").touch()
    with pytest.raises(NotebookError, match="interrupted"):
        reproduce(data=data, out=out, root=project)
    assert published() == {}

    (data / "break").unlink()
    reproduce(data=data, out=out, root=project)
    assert (data / "calls").read_text() == "012" + "2"
    assert (out / "01_toy/squares.csv").read_text().split() == ["x,y", "0,0.0", "1,0.1", "2,0.4"]
    run = json.loads((out / "01_toy/run.json").read_bytes())
    page, index = ((out / name).read_text("utf-8") for name in ("01_toy.html", "index.html"))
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
    assert '<a href="01_toy.html">&lt;T&gt;</a>' in index
    assert 'verdict-1">partly' in index
    for html in (page, index):
        assert not re.search(r"<script|<link|src=.http", html)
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
    defaults = parameters.defaults(notebook)
    assert papermill.inspect_notebook(str(notebook)).keys() == defaults.keys()
    quick, paper = (
        parameters.from_file(ROOT / "experiments" / profile / f"{notebook.stem}.yaml", defaults)
        for profile in ("quick", "paper")
    )
    assert defaults | quick == defaults
    assert paper
