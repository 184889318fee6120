"""`ppfm reproduce`: check the parameters, run the notebooks, publish the pages."""

import base64
import json
import os
import sys
import time
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from ppfm.compendium import data as datasets
from ppfm.compendium import execution, ledger, pages, provenance
from ppfm.compendium.execution import execute, records, refuse_unknown
from ppfm.errors import InputError
from ppfm.files import atomic, make_folder, refuse_overwriting, write_bytes

INDEX_NOTEBOOK = "00_ledger"  # its two parts become the front page and the ledger
# Local folders. A page says that one was given, and of any other full path shows the last part.
PATHS = ("data", "reports")


def reproduce(
    notebooks: Sequence[str] = (),
    *,
    profile: str = "quick",
    data: Path | None = None,
    out: Path = Path("reports/local"),
    settings: dict[str, str] | None = None,
    fresh: bool = False,
    root: Path | None = None,
) -> Path:
    """Render the named notebooks, or all of them, into `out`, and return the index's path.

    A page is replaced only after its notebook has run to the end.
    """
    root = root or provenance.project_root()
    index_notebook = root / "notebooks" / f"{INDEX_NOTEBOOK}.ipynb"
    if not index_notebook.exists():
        raise InputError(f"{index_notebook} is missing. Name a folder that `ppfm notebooks` wrote.")
    settings = dict(settings or {})
    if data is not None and not data.is_dir():
        raise InputError(f"{data} is not a folder. docs/reproducing.md gives its layout.")
    given = {"data": str(data.resolve())} if data else {}
    chosen = _select(notebooks, root)
    jobs = {path: _parameters(path, root, profile, given | settings) for path in chosen}
    refuse_unknown(settings, {name for values in jobs.values() for name in values}, "parameter")
    for folder in {values.get("data") for values in jobs.values()} - {None, ""}:
        readers = [path for path, values in jobs.items() if values.get("data") == folder]
        code = [cell.source for path in readers for cell in nbformat.read(path, 4).cells]
        datasets.require(Path(str(folder)).expanduser(), datasets.named_in("\n".join(code)))
    index = _parameters(index_notebook, root, profile, {"reports": str(out.resolve())})
    _refuse_replacing(out, [path.stem for path in jobs])
    make_folder(out)
    if data and (unread := [path.stem for path in jobs if "data" not in jobs[path]]):
        print(f"--data is not used by {', '.join(unread)}.", file=sys.stderr)

    finished, sweeps = 0, "fresh" if fresh else "resume"
    try:
        for path, values in jobs.items():
            print(f"[{finished + 1}/{len(jobs)}] {path.stem}", file=sys.stderr)
            seconds = _publish(path.stem, *_run(path, values, sweeps, profile), out)
            print(f"      done in {seconds} s", file=sys.stderr)
            finished += 1
    finally:
        if finished or not jobs:  # after a failure too, so that the index agrees with the pages
            _publish("index", *_run(index_notebook, index, sweeps, profile), out)
            _link_pages(out)
    return out / "index.html"


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks and their parameter files out, for editing. Nothing is overwritten."""
    root = provenance.project_root()
    files = [*root.glob("notebooks/*.ipynb"), *root.glob("experiments/*/*.yaml")]
    copies = {file: folder / file.relative_to(root) for file in sorted(files)}
    if taken := [copy for copy in copies.values() if copy.exists()]:
        raise InputError(f"{taken[0]} exists, and may hold your edits. Name another folder.")
    for file, copy in copies.items():
        write_bytes(copy, file.read_bytes())


def private_report(notebook: str, parameters: dict[str, Any], out: Path) -> list[str]:
    """Run the notebook of that name, and write the page `out`, which only its owner may read.

    Give files as `Path`s: the notebook gets them as text, and the page shows their names alone.
    Nothing else is written, not even to the cache of sweeps. Returns the page's findings.
    """
    source = provenance.project_root() / "notebooks" / f"{notebook}.ipynb"
    values = execution.default_parameters(source)
    refuse_unknown(parameters, values, "parameter")
    paths = {name: str(v.absolute()) for name, v in parameters.items() if isinstance(v, Path)}
    refuse_overwriting(out, *paths.values())
    make_folder(out.expanduser().parent)
    with atomic(out) as scratch:  # first, so that a bad `out` is refused before a long run
        scratch.chmod(0o600)
        executed, run = _run(source, values | parameters | paths, "private")
        scratch.write_text(pages.render(executed, run | {"page": "private"}), encoding="utf-8")
    return list(dict.fromkeys(run["findings"]))  # a page may end by repeating one


def _refuse_replacing(out: Path, names: list[str]) -> None:
    """Only an earlier run's files may be replaced."""
    earlier = {run["page"] for run in ledger.read_runs(out)}
    others = [out / f"{name}.html" for name in (*pages.SUMMARIES, *names)]
    others = [page for page in others if not pages.is_page(page)]
    if not earlier and not pages.is_page(out / "index.html"):
        others += [out / "ledger.csv", out / ledger.RUN_FILE]
    others += [file for name in names if name not in earlier for file in out.glob(f"{name}/*")]
    if taken := [file for file in others if file.exists()]:
        raise InputError(f"{taken[0]} is not from an earlier run. Name another --out.")


def _link_pages(out: Path) -> None:
    """Renew every page's navigation, since a run of some notebooks adds to the others' pages."""
    titles = {run["page"]: run["title"] for run in ledger.read_pages(out) if run["url"]}
    for page in [*pages.SUMMARIES, *titles]:
        html = pages.with_navigation((out / f"{page}.html").read_text("utf-8"), page, titles)
        write_bytes(out / f"{page}.html", html.encode())


def _select(names: Sequence[str], root: Path) -> list[Path]:
    """Notebooks by name, file name or number."""
    available = {path.stem: path for path in sorted((root / "notebooks").glob("*.ipynb"))}
    by_number = {stem.split("_")[0].lstrip("0"): stem for stem in available}
    stems = [by_number.get(name.lstrip("0"), Path(name).stem) for name in names]
    refuse_unknown(stems, available, "notebook")
    return [available[stem] for stem in dict.fromkeys(stems or available) if stem != INDEX_NOTEBOOK]


def _parameters(notebook: Path, root: Path, profile: str, settings: dict[str, str]) -> dict:
    """The notebook's defaults, changed by the profile and then by the reader's settings."""
    values = execution.default_parameters(notebook)
    file = root / "experiments" / profile / f"{notebook.stem}.yaml"
    changes = execution.parameters_from_file(file, values)
    return values | changes | execution.parameters_from_settings(settings, values)


def _run(
    notebook: Path, parameters: dict[str, Any], sweeps: str, profile: str = ""
) -> tuple[NotebookNode, dict[str, Any]]:
    """The executed notebook, and the record of its run."""
    commit, started = provenance.commit(notebook.parents[1]), time.perf_counter()
    executed = execute(notebook, parameters, sweeps)
    masked = {
        name: Path(value).name
        for name, value in parameters.items()
        if isinstance(value, str) and os.path.isabs(os.path.expanduser(value))
    } | {name: "(a local folder)" for name in PATHS if parameters.get(name)}
    return executed, {
        "title": pages.title(executed) or notebook.stem,
        "profile": profile,
        "parameters": parameters | masked,
        "data": {each["name"]: each["sha256"] for each in records(executed, "data")},
        "claims": records(executed, "claim"),
        "exhibits": records(executed, "exhibit"),
        "findings": [finding["text"] for finding in records(executed, "finding")],
        "tables": {table["name"]: table["roles"] for table in records(executed, "table")},
        "seconds": round(time.perf_counter() - started),
        "memory": executed.metadata.peak_memory,
        "points": sum(sweep["points"] for sweep in records(executed, "sweep")),
        "resumed": sum(sweep["resumed"] for sweep in records(executed, "sweep")),
        "commit": commit,
        "date": date.today().isoformat(),
        "versions": provenance.versions(),
        "hardware": provenance.hardware(),
    }


def _publish(page: str, executed: NotebookNode, run: dict[str, Any], out: Path) -> int:
    """Write a notebook's page and raw results. Returns the seconds that it ran."""
    folder = "" if page == "index" else f"{page}/"
    files = {folder + f["name"]: base64.b64decode(f["content"]) for f in records(executed, "file")}
    run = {"page": page, **run, "files": [*files, folder + ledger.RUN_FILE]}
    for name, part in (pages.summaries(executed) if page == "index" else {page: executed}).items():
        files[f"{name}.html"] = pages.render(part, run | {"page": name}).encode()
    files[folder + ledger.RUN_FILE] = json.dumps(run, indent=1, ensure_ascii=False).encode()

    earlier = [each for each in ledger.read_runs(out) if each["page"] == page]
    for name, content in files.items():
        write_bytes(out / name, content)
    for name in {name for each in earlier for name in each["files"]} - files.keys():
        (out / folder / Path(name).name).unlink(missing_ok=True)
    return run["seconds"]
