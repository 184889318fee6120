"""The ledger: each claim, what we measured, and the verdict. Also the front page's parts."""

import json
import re
from collections import Counter
from html import escape
from pathlib import Path
from urllib.parse import quote

from ppfm.compendium.data import reductions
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
_REDUCED = ' <span class="reduced">†&nbsp;reduced data</span>'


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
            runs.append(run)
    return runs


def read_pages(folder: Path) -> list[dict]:
    """The runs that the ledger can list. `url` is empty where only raw results are installed."""
    runs = [run for run in read_runs(folder) if "exhibits" in run]
    for run in runs:
        name = f"{run['page']}.html"
        run |= {"url": quote(name) if (folder / name).exists() else "", "folder": folder}
    return runs


def claims(runs: list[dict]) -> list[dict]:
    """Every claim, with the address of its table or figure if it has one, or else its own."""
    rows = []
    for run in runs:
        anchors = {each["label"]: each["anchor"] for each in run["exhibits"]}
        for row in run["claims"]:
            anchor = anchors.get(row["source"], row["anchor"])
            rows.append(row | {"page": run["page"], "url": run["url"] and f"{run['url']}#{anchor}"})
    return rows


def tally(rows: list[dict]) -> str:
    counts = Counter(row["verdict"] for row in rows)
    return ", ".join(f"{count} {word}" for word, count in counts.most_common()) or "none was run"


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
        f'<div class="claim" id="{row["anchor"]}"><p>{_badge(row)} <b>{escape(place)}.</b> '
        f"{escape(row['says'])}</p><p><i>Measured:</i> {escape(row['measured'])}<br>"
        f"<i>Test:</i> {escape(row['test'])}{_cause(row)}</p></div>"
    )


def claims_html(rows: list[dict]) -> str:
    cells = [
        {
            "Where": link(row["url"], f"{row['paper']}, {row['source']}"),
            "Claim": escape(row["says"]),
            "Verdict": _badge(row),
            "Measured": escape(row["measured"]) + _cause(row),
            "Test": escape(row["test"]),
        }
        for row in rows
    ]
    return _table(cells, "claims")


def headlines_html(runs: list[dict], label: str = "") -> str:
    """The main claims of `runs` with their verdicts, beside the figure that has `label`."""
    entries = "".join(
        f"<li>{_badge(row)} {link(row['url'], row['says'])}</li>"
        for row in claims(runs)
        if row["main"]
    )
    cards = [_card(run, each) for run in runs for each in run["exhibits"] if each["label"] == label]
    return f'<div class="headlines"><ul>{entries}</ul>{"".join(cards)}</div>'


def gallery_html(runs: list[dict]) -> str:
    cards = [_card(run, exhibit) for run in runs for exhibit in run["exhibits"]]
    return f'<div class="gallery">{"".join(cards)}</div>'


def pages_html(runs: list[dict]) -> str:
    cells = [
        {
            "Page": link(run["url"], run["title"]),
            "Profile": escape(run["profile"]),
            "Data": ("real" if run["parameters"].get("data") else "generated or your own")
            + (_REDUCED if reductions(run["data"]) else ""),
            "Claims": str(len(run["claims"])),
            "Time": f"{run['seconds']:,} s" + (", resumed" if run["resumed"] else ""),
            "Peak memory": f"{run['memory']:,} MiB",
        }
        for run in runs
    ]
    return _table(cells, "pages")


def _card(run: dict, exhibit: dict) -> str:
    """A figure or table in small, which leads to its place."""
    svg = run["folder"] / run["page"] / f"{exhibit['anchor']}.svg"
    picture = image(svg.read_text("utf-8"), exhibit["caption"]) if svg.exists() else ""
    url = run["url"] and f"{run['url']}#{exhibit['anchor']}"
    opening = re.split(r"(?<=\.) (?=[A-Z])", exhibit["caption"])[0]
    caption = f"<figcaption><b>{link(url, exhibit['label'])}.</b> {escape(opening)}</figcaption>"
    return f"<figure>{picture}{caption}</figure>"


def _badge(row: dict) -> str:
    word = row["verdict"]
    is_mixed = word != NO_VERDICT and 0 < row["passed"] < row["checks"]
    text = f"{word}: {row['passed']} of {row['checks']} checks pass" if is_mixed else word
    return f'<b class="verdict {VERDICTS[word]}">{text}</b>{_REDUCED if row["reduced"] else ""}'


def _cause(row: dict) -> str:
    return f"<br><i>Why:</i> {escape(row['cause'])}" if row["cause"] else ""


def _table(rows: list[dict[str, str]], kind: str) -> str:
    """On a phone the rows stack, and each cell shows its `data-label`."""
    if not rows:
        return "<p>There are none.</p>"
    head = "".join(f"<th>{name}</th>" for name in rows[0])
    cells = [[f'<td data-label="{name}">{cell}</td>' for name, cell in row.items()] for row in rows]
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in cells)
    return (
        f'<table class="ledger {kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    )
