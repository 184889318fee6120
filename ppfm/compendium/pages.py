"""An executed notebook as one self-contained HTML page, and the links between pages."""

import copy
import json
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nbconvert import HTMLExporter
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from ppfm.compendium import RECORD
from ppfm.compendium.data import reductions
from ppfm.compendium.ledger import image, link

TEMPLATE = Path(__file__).with_name("page.html.j2")
SUMMARIES = {"index": "Overview", "ledger": "The ledger"}
GROUPS = {
    "The basket paper": ["1", "2", "3", "4"],
    "The tagging paper": ["5", "6", "7", "8", "9"],
    "Our additions": ["10", "11", "13", "15", "16"],
    "Your own data": ["12", "14"],
    "More": [],
}
_FORMS = {"csv": "CSV", "svg": "SVG", "pdf": "PDF", "tex": "LaTeX"}


def title(notebook: NotebookNode) -> str:
    prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    return prose[0].partition("\n")[0].lstrip("# ") if prose else ""


def summaries(executed: NotebookNode) -> dict[str, NotebookNode]:
    """The ledger's notebook as its two pages, which part at its last title."""
    cells = executed.cells
    cut = max(at for at, cell in enumerate(cells) if cell.source.startswith("# "))
    parts = (NotebookNode(executed, cells=part) for part in (cells[:cut], cells[cut:]))
    return dict(zip(SUMMARIES, parts, strict=True))


def render(executed: NotebookNode, run: dict[str, Any]) -> str:
    """The page for a notebook. `run` is its record, which becomes the page's last section."""
    shown = NotebookNode(executed, cells=_shown_cells(executed, run["page"]))
    exporter = HTMLExporter(
        template_name="classic",
        template_file=str(TEMPLATE),
        exclude_input=run["page"] in (*SUMMARIES, "private"),
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    exporter.register_filter("image", image)
    exporter.register_filter("literal", lambda value: json.dumps(value, ensure_ascii=False))
    resources = {
        "run": run | {"title": title(shown) or run["page"]},
        "reductions": reductions(run.get("data", {})),
        "code_css": HtmlFormatter().get_style_defs(".highlight"),
    }
    html = exporter.from_notebook_node(shown, resources)[0]
    return html if run["page"] in ("index", "private") else _with_contents(html)


def is_page(file: Path) -> bool:
    """Whether `render` made the file."""
    return file.is_file() and b"<h2>How this page was made</h2>" in file.read_bytes()


def group_of(page: str) -> str:
    number = page.partition("_")[0].lstrip("0")
    return next((group for group, numbers in GROUPS.items() if number in numbers), "More")


def with_navigation(html: str, page: str, titles: dict[str, str]) -> str:
    """A rendered page, with links to the pages beside it, whose `titles` are given by name."""
    groups = {group: [name for name in titles if group_of(name) == group] for group in GROUPS}
    titles = SUMMARIES | titles

    def to(name: str, text: str = "{}") -> str:
        return link("" if name == page else f"{quote(name)}.html", text.format(titles[name]))

    menu = "".join(
        f"<li><b>{escape(group)}</b></li>" + "".join(f"<li>{to(name)}</li>" for name in names)
        for group, names in groups.items()
        if names
    )
    top = f"<span>{to('index', 'ppfm')} · {to('ledger')}</span>"
    order = [*SUMMARIES, *(name for names in groups.values() for name in names)]
    place = order.index(page)
    steps = [to(name, "← {}") for name in order[:place][-1:]]
    steps += [to(name, "{} →") for name in order[place + 1 :][:1]]
    parts = {
        "pages": f"{top}<details><summary>All pages</summary><ul>{menu}</ul></details>",
        "steps": "".join(steps),
    }
    return re.sub(
        r'<nav class="(pages|steps)">.*?</nav>',
        lambda nav: f'<nav class="{nav[1]}">{parts[nav[1]]}</nav>',
        html,
    )


def _with_contents(html: str) -> str:
    """A page of three sections or more lists them before the first."""
    opening, *sections = re.split(r"<h2>(?!How this page)", html)
    if len(sections) < 3:
        return html
    entries = body = ""
    for number, section in enumerate(sections, 1):
        entries += f'<li><a href="#section-{number}">{section.partition("</h2>")[0]}</a></li>'
        body += f'<h2 id="section-{number}">{section}'
    return f'{opening}<ol class="contents" aria-label="Contents">{entries}</ol>{body}'


def _shown_cells(executed: NotebookNode, page: str) -> list[NotebookNode]:
    """Code that shows nothing joins the code after it, so that one fold holds both."""
    cells: list[NotebookNode] = []
    for cell in copy.deepcopy(executed.cells):
        # The defaults would mislead and the injected values hold local paths.
        if {"parameters", "injected-parameters"} & set(cell.metadata.get("tags", [])):
            continue
        if cell.cell_type == "code":
            cell.outputs = list(_shown_outputs(cell, page))
            if cells and cells[-1].get("outputs") == []:
                cell.source = f"{cells.pop().source}\n\n{cell.source}"
        cells.append(cell)
    return cells


def _shown_outputs(cell: NotebookNode, page: str) -> Iterator[NotebookNode]:
    """The visible outputs. A labelled table or figure gains links to its files."""
    for output in cell.outputs:
        shown = output.get("data", {})
        if (record := shown.get(RECORD, {})).get("kind") == "exhibit" and page != "private":
            stem = quote(f"{page}/{record['anchor']}")
            links = " · ".join(link(f"{stem}.{form}", _FORMS[form]) for form in record["forms"])
            shown["text/html"] = shown["text/html"].replace("</p>", f" <span>{links}</span></p>")
        if output.get("name") != "stderr" and shown.get("text/html") != "":
            yield output
