"""The lists, tables and gallery of the front page and the ledger."""

import re
from collections import Counter
from html import escape

import pandas as pd

from ppfm.compendium.data import reductions
from ppfm.compendium.ledger import EXTENSION, REDUCED, badge, cause_html, image, link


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
    return ", ".join(f"{word} ({count})" for word, count in counts.most_common()) or "none was run"


def claims_html(rows: list[dict]) -> str:
    cells = [
        {
            "Where": link(row["url"], f"{row['paper']}, {row['source']}"),
            "Claim": escape(row["says"]),
            "Verdict": badge(row),
            "Measured": escape(row["measured"]) + cause_html(row),
            "Test": escape(row["test"]),
        }
        for row in rows
    ]
    return _table(cells, "claims")


def paper_html(runs: list[dict], label: str) -> str:
    """A paper's main claims beside the figure that has `label`, and its page's last finding."""
    shown = [(run, each) for run in runs for each in run["exhibits"] if each["label"] == label]
    findings = [text for run, _ in shown for text in run["findings"][-1:]]
    theirs = [row for row in claims(runs) if row["paper"] != EXTENSION]
    opening = "".join(f'<p class="finding">{escape(text)}</p>' for text in findings)
    return opening + headlines_html(theirs, "".join(_card(*each) for each in shown))


def headlines_html(rows: list[dict], beside: str = "") -> str:
    """The main claims among `rows`, with their verdicts."""
    main = [f"{badge(row)} {link(row['url'], row['says'])}" for row in rows if row["main"]]
    entries = "".join(f"<li>{entry}</li>" for entry in main or ["None was tested in this run."])
    return f'<div class="headlines"><ul>{entries}</ul>{beside}</div>'


def gallery_html(runs: list[dict]) -> str:
    cards = [_card(run, exhibit) for run in runs for exhibit in run["exhibits"]]
    return f'<div class="gallery">{"".join(cards)}</div>'


def pages_html(runs: list[dict]) -> str:
    cells = [
        {
            "Page": link(run["url"], run["title"]),
            "Profile": escape(run["profile"]),
            "Data": ("real" if run["parameters"].get("data") else "generated or your own")
            + (REDUCED if reductions(run["data"]) else ""),
            "Claims": str(len(run["claims"])),
            "Time": f"{run['seconds']:,} s" + (", resumed" if run["resumed"] else ""),
            "Peak memory": f"{run['memory']:,} MiB",
        }
        for run in runs
    ]
    return _table(cells, "pages")


def _card(run: dict, exhibit: dict) -> str:
    """A figure or table in small, which leads to its place."""
    file = run["folder"] / run["page"] / exhibit["anchor"]
    if "svg" in exhibit["forms"]:
        picture = image(file.with_suffix(".svg").read_text("utf-8"), exhibit["caption"])
    else:
        rows = pd.read_csv(file.with_suffix(".csv"), dtype=str, na_filter=False, nrows=6)
        picture = f'<div class="preview">{rows.to_html(index=False)}</div>'
    url = run["url"] and f"{run['url']}#{exhibit['anchor']}"
    opening = re.split(r"(?<=\.) (?=[A-Z])", exhibit["caption"])[0]
    caption = f"<figcaption><b>{link(url, exhibit['label'])}.</b> {escape(opening)}</figcaption>"
    return f"<figure>{picture}{caption}</figure>"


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
