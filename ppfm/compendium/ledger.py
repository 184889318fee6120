"""The ledger: each claim, what we measured, and the verdict."""

import json
import re
from html import escape
from pathlib import Path
from urllib.parse import quote

from ppfm.errors import InputError

RUN_FILE = "run.json"
EXTENSION = "Our extensions"  # stands for the paper, in a goal of our own
NO_VERDICT = "no verdict on your own data"
# Each verdict, and the style of its badge.
VERDICTS = {
    "not reproduced": "failed",
    "missed": "failed",
    "partly": "mixed",
    "reproduced": "passed",
    "met": "passed",
    "not testable on this data": "open",
    NO_VERDICT: "open",
}
CAUSES = {
    "claim": "The paper's claim fails.",
    "reading": "Our reading of the paper may be at fault.",
    "data": "Our data may be at fault.",
    "comparison": "The comparison is not the paper's.",
}
REDUCED = ' <span class="reduced">†&nbsp;reduced data</span>'


def verdict(passed: list[bool], paper: str) -> str:
    """The verdict on a claim, from the outcomes of its checks.

    >>> [verdict(checks, "MASK") for checks in ([True, True], [True, False], [False], [])]
    ['reproduced', 'partly', 'not reproduced', 'not testable on this data']
    >>> verdict([True], EXTENSION), verdict([True, False], EXTENSION)
    ('met', 'missed')
    """
    if not passed:
        return "not testable on this data"
    if paper == EXTENSION:
        return "met" if all(passed) else "missed"
    return "reproduced" if all(passed) else "partly" if any(passed) else "not reproduced"


def read_runs(folder: Path) -> list[dict]:
    """The record of each notebook that was run into `folder`."""
    runs = []
    for file in sorted(folder.glob(f"*/{RUN_FILE}")):
        damaged = InputError(f"{file} is damaged. Move it away, and run its notebook again.")
        try:
            run = json.loads(file.read_bytes())
        except ValueError as error:
            raise damaged from error
        # A folder may also hold other programs' files, and whole runs with their indexes.
        if isinstance(run, dict) and run.get("page") == file.parent.name:
            if not run.keys() >= {"profile", "parameters", "data", "tables", "files"}:
                raise damaged
            page = folder / f"{run['page']}.html"  # an installed package has only raw results
            runs.append(run | {"folder": folder, "url": quote(page.name) if page.exists() else ""})
    return runs


def read_pages(folder: Path) -> list[dict]:
    """The runs that the ledger can list."""
    return [run for run in read_runs(folder) if "findings" in run]


def link(url: str, text: str) -> str:
    return f'<a href="{url}">{escape(text)}</a>' if url else escape(text)


def image(svg: str, alt: str) -> str:
    """An SVG as part of the page. Its size is stated, so that links land before it is drawn."""
    size = re.findall(r'(width|height)="([\d.]+)pt"', svg)[:2]
    stated = " ".join(f'{name}="{float(points) * 4 / 3:.0f}"' for name, points in size)
    source = quote(" ".join(svg.split()), ' "=/:;,()<>')
    return f"<img alt=\"{escape(alt)}\" {stated} src='data:image/svg+xml,{source}'>"


def claim_html(row: dict) -> str:
    """A claim as its own page shows it."""
    place = row["source"] if row["paper"] == EXTENSION else f"{row['paper']}, {row['source']}"
    return (
        f'<div class="claim" id="{row["anchor"]}"><p>{badge(row)} <b>{escape(place)}.</b> '
        f"{escape(row['says'])}</p><p><i>Measured:</i> {escape(row['measured'])}<br>"
        f"<i>Test:</i> {escape(row['test'])}{cause_html(row)}</p></div>"
    )


def badge(row: dict) -> str:
    word = row["verdict"]
    is_mixed = word != NO_VERDICT and 0 < row["passed"] < row["checks"]
    text = f"{word}: {row['passed']} of {row['checks']} checks pass" if is_mixed else word
    return f'<b class="verdict {VERDICTS[word]}">{text}</b>{REDUCED if row["reduced"] else ""}'


def cause_html(row: dict) -> str:
    return f"<br><i>Why:</i> {escape(row['cause'])}" if row["cause"] else ""
