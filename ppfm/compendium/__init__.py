"""What a notebook calls, to show and record its results.

Records travel inside the executed notebook, as outputs of their own media type. So a notebook
writes no file, and behaves alike in JupyterLab, in papermill and in the runner.
"""

import base64
import hashlib
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import display
from tqdm import tqdm

from ppfm.compendium import data as datasets
from ppfm.compendium import ledger, provenance
from ppfm.compendium.ledger import EXTENSION
from ppfm.errors import InputError, one_of
from ppfm.files import StrPath, cache_folder, write_bytes
from ppfm.style import STYLE

RECORD = "application/vnd.ppfm.record+json"
TERMINAL = "PPFM_TERMINAL"  # set when the kernel's standard error is passed on to a terminal
SWEEP_MODE = "PPFM_SWEEPS"  # "resume"; "fresh" runs every point again; "private" also keeps none


@dataclass
class Page:
    """What the running notebook has declared so far."""

    paper: str = EXTENSION
    hashes: dict[str, str] = field(default_factory=dict)  # of its data, by name
    has_own_data: bool = False
    claims: int = 0


page = Page()


def emit(kind: str, content: dict[str, Any], html: str = "") -> None:
    """Leave a record for the runner, and show `html` in its place."""
    display({RECORD: {"kind": kind, **content}, "text/html": html}, raw=True)


def start(paper: str = EXTENSION) -> None:
    """Begin a page: set the style of plots and tables, and the paper whose claims it tests."""
    import matplotlib

    vars(page).update(vars(Page(paper)))
    matplotlib.rcParams.update(STYLE)
    pd.set_option("display.max_colwidth", None, "display.max_rows", 120, "display.max_columns", 40)
    if shell := get_ipython():
        shell.display_formatter.formatters["text/html"].for_type(pd.DataFrame, _table_html)
    if os.environ.get(TERMINAL):  # progress bars ask
        sys.stderr.isatty = lambda: True  # type: ignore[method-assign]


def data_file(data: str, name: str) -> Path:
    """The file or folder `name` under the folder `data`. Its hash goes on the page."""
    folder = Path(data).expanduser()
    datasets.require(folder, [name])
    _note_data(name, datasets.checksum(folder / name))
    return folder / name


def own_file(path: StrPath) -> Path:
    """A reader's own file. Its hash goes on the page, and the page's claims get no verdict."""
    file = Path(path).expanduser()
    if not file.exists():
        raise InputError(f"Cannot read {path}: there is no such file. Check its name.")
    page.has_own_data = True
    _note_data(file.name, datasets.checksum(file))
    return file


def generated(name: str, *parts: np.ndarray | pd.DataFrame) -> None:
    """Put the hash of generated data on the page."""
    digest = hashlib.sha256()
    for part in parts:
        values = pd.util.hash_pandas_object(part) if isinstance(part, pd.DataFrame) else part
        digest.update(np.ascontiguousarray(values).data)
    _note_data(f"{name} (generated)", digest.hexdigest())


def _note_data(name: str, sha256: str) -> None:
    page.hashes[name] = sha256
    emit("data", {"name": name, "sha256": sha256})


def record(
    name: str,
    frame: pd.DataFrame,
    *,
    by: Sequence[str] = (),
    counts: Sequence[str] = (),
    rates: Sequence[str] | Mapping[str, tuple[str, str]] = (),
    timings: Sequence[str] = (),
) -> None:
    """Keep raw results as `name`.csv beside the page, and tell `ppfm verify` how to read them.

    `by` names the columns or index levels that identify a result; rows that agree in them are
    repeated draws of it. `counts` must repeat exactly. `rates` must repeat within their intervals,
    which come from the draws, or from columns given as `{"rate": ("low", "high")}`. `timings` must
    keep their ratios to one another. Other columns are kept, and not compared.
    """
    if not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"{name!r} cannot name a file. Use letters, digits, - and _.")
    flat = frame.reset_index() if any(frame.index.names) else frame
    bounds = dict(rates) if isinstance(rates, Mapping) else dict.fromkeys(rates, ())
    for column in chain(by, counts, bounds, *bounds.values(), timings):
        one_of(column, f"In {name}, column", list(map(str, flat.columns)))
    roles = {"by": list(by), "counts": list(counts), "rates": bounds, "timings": list(timings)}
    emit("table", {"name": name, "roles": roles})
    _keep(f"{name}.csv", flat.to_csv(index=False, lineterminator="\n").encode())


def _keep(name: str, content: bytes) -> None:
    emit("file", {"name": name, "content": base64.b64encode(content).decode()})


def figure(
    drawn: Any, alt: str, *, label: str = "", caption: str = "", values: pd.DataFrame | None = None
) -> None:
    """Show a matplotlib figure, with a description for readers who cannot see it.

    With a `label`, such as "Fig 16", it gets an anchor, a place in the gallery, and links to
    itself as SVG and PDF and to its plotted `values`.
    """
    import matplotlib.pyplot as plt

    def saved(form: str, **undated: None) -> bytes:
        drawn.savefig(file := io.BytesIO(), format=form, bbox_inches="tight", metadata=undated)
        return file.getvalue()

    # A hundredth of a point cannot be seen, and further digits are a third of the file.
    svg = re.sub(r"(?<=[ \"]\d)(\d*\.\d\d)\d+(?=[ \"])", r"\1", saved("svg", Date=None).decode())
    if label:
        files = {"svg": svg.encode(), "pdf": saved("pdf", CreationDate=None)}
        _exhibit(label, caption or alt, files if values is None else {"csv": _csv(values)} | files)
    plt.close(drawn)
    display({"image/svg+xml": svg, "text/plain": alt}, raw=True)


def table(frame: pd.DataFrame, *, label: str = "", caption: str = "") -> None:
    """Show a frame. With a `label`, it gets an anchor, and links to itself as CSV and LaTeX."""
    if label:
        latex = frame.to_latex(escape=True, index=_has_row_labels(frame), float_format="%g")
        _exhibit(label, caption, {"csv": _csv(frame), "tex": latex.encode()})
    display({"text/html": _table_html(frame), "text/plain": repr(frame)}, raw=True)


def _exhibit(label: str, caption: str, files: dict[str, bytes]) -> None:
    anchor = re.sub(r"\W+", "-", label.lower()).strip("-")
    for form, content in files.items():
        _keep(f"{anchor}.{form}", content)
    html = f'<p class="caption" id="{anchor}"><b>{escape(label)}.</b> {escape(caption)}</p>'
    emit("exhibit", {"label": label, "anchor": anchor, "caption": caption, "forms": [*files]}, html)


def _has_row_labels(frame: pd.DataFrame) -> bool:
    return any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)


def _csv(frame: pd.DataFrame) -> bytes:
    return frame.to_csv(index=_has_row_labels(frame), lineterminator="\n").encode()


def _table_html(frame: pd.DataFrame) -> str:
    """Row labels are joined into one column, which stays in view while a phone scrolls the rest."""
    if frame.index.nlevels > 1:
        labels = [", ".join(map(str, row)) for row in frame.index]
        name = ", ".join(map(str, filter(None, frame.index.names)))
        frame = frame.set_axis(pd.Index(labels, name=name or None))
    return frame.to_html(index=_has_row_labels(frame), max_rows=120, max_cols=40, border=0)


def finding(text: str) -> None:
    """Show a paragraph whose numbers were computed. It stays text, whatever it holds."""
    emit("finding", {"text": text}, f'<p class="finding">{escape(text)}</p>')


def claim(
    source: str,
    says: str,
    *,
    measured: str,
    test: str = "None.",
    checks: Iterable[object] = (),
    cause: str = "",
    why: str = "",
    main: bool = False,
    uses: Sequence[str] | None = None,
    paper: str = "",
) -> None:
    """Add a row to the ledger, and show it. With no checks, the claim is not testable.

    If a check fails, the row shows the `cause` (claim, reading, data or comparison) and `why`.
    `main` puts it on the front page. `uses` names its data files, if not all that were read.
    """
    cause = cause and ledger.CAUSES[one_of(cause, "cause", ledger.CAUSES)]
    passed, paper = [bool(check) for check in checks], paper or page.paper
    hashes = {
        name: digest
        for name, digest in page.hashes.items()
        if uses is None or any(part.lower() in name.lower() for part in uses)
    }
    page.claims += 1
    row = {
        "paper": paper,
        "source": source,
        "says": says,
        "measured": measured,
        "test": test,
        "verdict": ledger.NO_VERDICT if page.has_own_data else ledger.verdict(passed, paper),
        "passed": sum(passed),
        "checks": len(passed),
        "cause": "" if all(passed) or page.has_own_data else f"{cause} {why}".strip(),
        "main": main,
        "reduced": bool(passed and datasets.reductions(hashes)),
        "anchor": f"claim-{page.claims}",
    }
    emit("claim", row, ledger.claim_html(row))


def sweep(function: Callable[..., Any], points: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Call `function(**point)` for each point, and return the points beside their results.

    `function` returns a dict, or a list of dicts for several rows. Each finished point is kept,
    and is used again only if the parameters, data, code, library versions and hardware all match.
    """
    points, mode = list(points), os.environ.get(SWEEP_MODE, "resume")
    # A notebook's function reads globals, so its code is every cell that has run, parameters too.
    cells = shell.user_ns["In"] if (shell := get_ipython()) else [os.urandom(16).hex()]
    machine = [provenance.versions(), provenance.hardware()]
    context = [function.__qualname__, cells, provenance.code_hash(), page.hashes, machine]
    rows: list[dict[str, Any]] = []
    resumed = 0
    for point in tqdm(points, desc=function.__name__, leave=False, ncols=80):
        key = hashlib.sha256(_json([context, point]).encode()).hexdigest()
        kept = None if mode == "private" else cache_folder("sweeps") / f"{key}.json"
        if kept and mode == "resume" and kept.exists():
            text = kept.read_text()
            resumed += 1
        else:
            text = _json(_rows_at(function, point))
            if kept:
                write_bytes(kept, text.encode())
        rows += [point | row for row in json.loads(text)]
    emit("sweep", {"points": len(points), "resumed": resumed})
    return pd.DataFrame(rows)


def _rows_at(function: Callable[..., Any], point: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        result = function(**point)
    except Exception as error:
        where = ", ".join(f"{name}={value!r}" for name, value in point.items())
        kind = InputError if isinstance(error, InputError) else RuntimeError
        raise kind(f"The sweep failed at {function.__name__}({where}): {error}") from error
    return [result] if isinstance(result, dict) else result


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda numpy_value: numpy_value.tolist())
