"""`ppfm reproduce`: check the parameters, run the notebooks, publish the pages."""

import base64
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from ppfm.compendium import data as datasets
from ppfm.compendium import execution, ledger, pages, provenance
from ppfm.compendium.execution import execute, records, refuse_unknown
from ppfm.errors import InputError
from ppfm.files import atomic, make_folder, refuse_overwriting

INDEX_NOTEBOOK = "00_ledger"  # its two parts become the front page and the ledger
# Local folders. A page says that one was given, and of any other full path shows the last part.
PATHS = ("data", "reports")


@dataclass(frozen=True)
class Job:
    notebook: Path
    parameters: dict[str, Any]
    profile: str
    commit: str

    @property
    def page(self) -> str:
        return "index" if self.notebook.stem == INDEX_NOTEBOOK else self.notebook.stem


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
    jobs = [_job(path, root, profile, given | settings) for path in _select(notebooks, root)]
    known = {name for job in jobs for name in job.parameters}
    refuse_unknown(settings, known, "parameter")
    for folder in {job.parameters.get("data") for job in jobs} - {None, ""}:
        readers = [job.notebook for job in jobs if job.parameters.get("data") == folder]
        code = [cell.source for path in readers for cell in nbformat.read(path, 4).cells]
        datasets.require(Path(str(folder)).expanduser(), datasets.named_in("\n".join(code)))
    index = _job(index_notebook, root, profile, {"reports": str(out.resolve())})
    _refuse_replacing(out, jobs)
    make_folder(out)
    if data and (unread := [job.page for job in jobs if "data" not in job.parameters]):
        print(f"--data is not used by {', '.join(unread)}.", file=sys.stderr)

    finished = 0
    try:
        for job in jobs:
            print(f"[{finished + 1}/{len(jobs)}] {job.page}", file=sys.stderr)
            print(f"      done in {_publish(job, out, fresh)} s", file=sys.stderr)
            finished += 1
    finally:
        if finished or not jobs:  # after a failure too, so that the index agrees with the pages
            _publish(index, out, fresh)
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
        make_folder(copy.parent)
        with atomic(copy) as scratch:
            shutil.copyfile(file, scratch)  # not its mode: an installed file may be read-only


def private_report(
    notebook: str,
    parameters: dict[str, Any],
    out: Path,
    shown: Callable[[str], object] | None = None,
) -> Path:
    """Run the notebook of that name, and write the page `out`, which only its owner may read.

    Give files as `Path`s: the notebook gets them as text, and the page shows their names alone.
    Nothing else is written, not even to the cache of sweeps. `shown` is given each finding's text.
    """
    root = provenance.project_root()
    source = root / "notebooks" / f"{notebook}.ipynb"
    values = execution.default_parameters(source)
    refuse_unknown(parameters, values, "parameter")
    values |= parameters
    paths = {name: value for name, value in values.items() if isinstance(value, Path)}
    refuse_overwriting(out, *paths.values())
    make_folder(out.expanduser().parent)
    with atomic(out) as scratch:  # first, so that a bad `out` is refused before a long run
        scratch.chmod(0o600)
        started = time.perf_counter()
        executed = execute(source, values | {name: str(paths[name]) for name in paths}, "private")
        run = {
            "page": "private",
            "parameters": values | {name: path.name for name, path in paths.items()},
            "seconds": round(time.perf_counter() - started),
            "memory": executed.metadata.peak_memory,
            "commit": provenance.commit(root),
            **provenance.setting(),
        }
        scratch.write_text(pages.render(executed, run), encoding="utf-8")
    if shown:
        for finding in records(executed, "finding"):
            shown(finding["text"])
    return out


def _refuse_replacing(out: Path, jobs: list[Job]) -> None:
    """Only an earlier run's files may be replaced."""
    earlier = {run["page"] for run in ledger.read_runs(out)}
    names = [*pages.SUMMARIES, *(job.page for job in jobs)]
    others = [page for name in names if not pages.is_page(page := out / f"{name}.html")]
    if not earlier and not pages.is_page(out / "index.html"):
        others += [out / "ledger.csv", out / ledger.RUN_FILE]
    others += [
        file for job in jobs if job.page not in earlier for file in out.glob(f"{job.page}/*")
    ]
    if taken := [file for file in others if file.exists()]:
        raise InputError(f"{taken[0]} is not from an earlier run. Name another --out.")


def _link_pages(out: Path) -> None:
    """Renew every page's navigation, since a run of some notebooks adds to the others' pages."""
    titles = {run["page"]: run["title"] for run in ledger.read_pages(out) if run["url"]}
    for page in [*pages.SUMMARIES, *titles]:
        html = pages.with_navigation((out / f"{page}.html").read_text("utf-8"), page, titles)
        with atomic(out / f"{page}.html") as scratch:
            scratch.write_text(html, encoding="utf-8", newline="")


def _select(names: Sequence[str], root: Path) -> list[Path]:
    """Notebooks by name, file name or number."""
    available = {path.stem: path for path in sorted((root / "notebooks").glob("*.ipynb"))}
    by_number = {stem.split("_")[0].lstrip("0"): stem for stem in available}
    stems = [by_number.get(name.lstrip("0"), Path(name).stem) for name in names]
    refuse_unknown(stems, available, "notebook")
    return [available[stem] for stem in dict.fromkeys(stems or available) if stem != INDEX_NOTEBOOK]


def _job(notebook: Path, root: Path, profile: str, settings: dict[str, str]) -> Job:
    values = execution.default_parameters(notebook)
    file = root / "experiments" / profile / f"{notebook.stem}.yaml"
    changes = execution.parameters_from_file(file, values)
    changes |= execution.parameters_from_settings(settings, values)
    return Job(notebook, values | changes, profile, provenance.commit(root))


def _publish(job: Job, out: Path, fresh: bool) -> int:
    """Run a notebook, then write its page and raw results. Returns the seconds that it ran."""
    started = time.perf_counter()
    executed = execute(job.notebook, job.parameters, "fresh" if fresh else "resume")
    run = _describe(job, executed, seconds=round(time.perf_counter() - started))
    folder = "" if job.page == "index" else f"{job.page}/"
    files = {
        folder + file["name"]: base64.b64decode(file["content"])
        for file in records(executed, "file")
    }
    run["files"] = [*files, folder + ledger.RUN_FILE]
    parts = pages.summaries(executed) if job.page == "index" else {job.page: executed}
    for page, part in parts.items():
        files[f"{page}.html"] = pages.render(part, run | {"page": page}).encode()
    files[folder + ledger.RUN_FILE] = json.dumps(run, indent=1, ensure_ascii=False).encode()

    earlier = [each for each in ledger.read_runs(out) if each["page"] == job.page]
    make_folder(out / folder)
    for name, content in files.items():
        with atomic(out / name) as scratch:
            scratch.write_bytes(content)
    for name in {name for each in earlier for name in each["files"]} - files.keys():
        (out / folder / Path(name).name).unlink(missing_ok=True)
    return run["seconds"]


def _describe(job: Job, executed: NotebookNode, seconds: int) -> dict[str, Any]:
    sweeps = records(executed, "sweep")
    masked = {
        name: Path(value).name
        for name, value in job.parameters.items()
        if isinstance(value, str) and os.path.isabs(os.path.expanduser(value))
    } | {name: "(a local folder)" for name in PATHS if job.parameters.get(name)}
    return {
        "page": job.page,
        "title": pages.title(executed) or job.page,
        "profile": job.profile,
        "parameters": job.parameters | masked,
        "data": {each["name"]: each["sha256"] for each in records(executed, "data")},
        "claims": records(executed, "claim"),
        "exhibits": records(executed, "exhibit"),
        "tables": {table["name"]: table["roles"] for table in records(executed, "table")},
        "seconds": seconds,
        "memory": executed.metadata.peak_memory,
        "points": sum(sweep["points"] for sweep in sweeps),
        "resumed": sum(sweep["resumed"] for sweep in sweeps),
        "commit": job.commit,
        **provenance.setting(),
    }
