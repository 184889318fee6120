"""A project with one small notebook, for tests of the runner and the pages."""

import shutil

import nbformat
from nbformat import v4

from ppfm.compendium import provenance

ROOT = provenance.project_root()
TOY = """
import pathlib
import matplotlib.pyplot as plt
import pandas as pd
from ppfm import compendium as cp

def square(x):
    with open(pathlib.Path(data) / "calls", "a") as calls:
        calls.write(str(x))
    if x == 2 and (pathlib.Path(data) / "break").exists():
        raise RuntimeError("interrupted")
    return {"y": x * x * scale}

SCRIPT = "<script>window.ran = true</script>"
cp.start(paper="P")
cp.data_file(data, "input")
frame = cp.sweep(square, [{"x": x} for x in range(3)])
cp.record("squares", frame, by=["x"], counts=["y"])
plt.title(SCRIPT)
cp.figure(plt.gcf(), alt='a "blank" figure' + SCRIPT, label="Fig 7", caption=SCRIPT, values=frame)
cp.table(pd.DataFrame({"a_b": [SCRIPT]}), label="Table 1", caption=SCRIPT)
cp.finding(SCRIPT)
display(pd.DataFrame({f"{SCRIPT}{n}": [SCRIPT] for n in range(9)}))
cp.claim("Fig 7", SCRIPT, measured="m", test="t", checks=frame.y > 0, cause="data", why="Too few.")
cp.claim(paper=cp.EXTENSION, source="<Ours>", says="s", measured="m", checks=[True], main=True)
"""


def write_notebook(path, *sources):
    settings = v4.new_code_cell(
        'seed = 0\ndata = ""\nscale = 1.0', metadata={"tags": ["parameters"]}
    )
    cells = [v4.new_markdown_cell("# Toy"), settings, *map(v4.new_code_cell, sources)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    nbformat.write(v4.new_notebook(cells=cells, metadata=metadata), path)


def toy_project(root):
    for folder in ("notebooks", "experiments/quick", "data"):
        (root / folder).mkdir(parents=True)
    for name in ("notebooks/00_ledger.ipynb", "experiments/quick/00_ledger.yaml"):
        shutil.copy(ROOT / name, root / name)
    write_notebook(root / "notebooks/01_toy.ipynb", TOY)
    (root / "experiments/quick/01_toy.yaml").write_text("scale: 1e-1\n")
    (root / "data/input").write_text("a")
    return root
