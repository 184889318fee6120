"""What a notebook shows and records.

Records travel inside the executed notebook, as outputs of their own media type. So a notebook
writes no file, and behaves alike in JupyterLab, in papermill and in the runner.
"""

import hashlib
import io
import re
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display

from ppfm.errors import InputError
from ppfm.style import STYLE

RECORD = "application/vnd.ppfm.record+json"

data_hashes: dict[str, str] = {}  # of all that this kernel has read; part of each sweep's key


def emit(kind: str, content: dict[str, Any], html: str = "") -> None:
    """Leave a record for the runner, and show `html` in its place."""
    display({RECORD: {"kind": kind, **content}, "text/html": html}, raw=True)


def start() -> None:
    """Set the style of plots and tables."""
    import matplotlib

    matplotlib.rcParams.update(STYLE)
    pd.set_option("display.max_colwidth", None, "display.max_rows", 120, "display.max_columns", 40)


def data_file(data: str, name: str) -> Path:
    """The file or folder `name` under the folder `data`. Its hash goes on the page."""
    path = Path(data).expanduser() / name
    if not path.exists():
        raise InputError(f"{path} is missing. docs/data.md gives the layout of the data folder.")
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            digest.update(file.read_bytes())
    _note_data(name, digest.hexdigest())
    return path


def generated(name: str, *parts: np.ndarray | pd.DataFrame) -> None:
    """Put the hash of generated data on the page."""
    digest = hashlib.sha256()
    for part in parts:
        is_frame = isinstance(part, pd.DataFrame)
        digest.update(
            np.ascontiguousarray(pd.util.hash_pandas_object(part) if is_frame else part).data
        )
    _note_data(f"{name} (generated)", digest.hexdigest())


def _note_data(name: str, sha256: str) -> None:
    data_hashes[name] = sha256
    emit("data", {"name": name, "sha256": sha256})


def record(name: str, frame: pd.DataFrame) -> None:
    """Keep raw results. The runner writes them beside the page, as `name`.csv."""
    if not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"{name!r} cannot name a file. Use letters, digits, - and _.")
    emit("table", {"name": name, "csv": frame.to_csv(index=any(frame.index.names))})


def figure(drawn: Any, alt: str) -> None:
    """Show a matplotlib figure, with a description for readers who cannot see it."""
    import matplotlib.pyplot as plt

    svg = io.StringIO()
    drawn.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    plt.close(drawn)
    display({"image/svg+xml": svg.getvalue(), "text/plain": alt}, raw=True)


def finding(text: str) -> None:
    """Show a paragraph whose numbers were computed. It stays text, whatever it holds."""
    display({"text/html": f'<p class="finding">{escape(text)}</p>', "text/plain": text}, raw=True)
