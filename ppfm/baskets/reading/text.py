"""Baskets in delimited text of any size."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, islice

import numpy as np

from ppfm.baskets.granules import Source
from ppfm.baskets.reading import layouts, parsing
from ppfm.baskets.reading.cells import Cells, Splitter
from ppfm.baskets.reading.encoding import catalogue_of, distinct
from ppfm.baskets.reading.heads import SAMPLE_ROWS, Head, Plan
from ppfm.baskets.reading.hints import KNOWN_NAMES, TOTALS, Hints, is_word, option
from ppfm.baskets.reading.purchases import purchases_in_rows
from ppfm.baskets.reading.spelling import merge_letter_case, tidy, tidy_all, whole_numbers
from ppfm.baskets.reading.spool import Spool
from ppfm.dialects import SEPARATORS, SPACE, Sample, find_separator, split_lines
from ppfm.errors import InputError

_MOST_HEAD_BYTES = 2**24
_SPACED_SAMPLE_ROWS = 30  # such files have fewer forms, and judging more rows outlasts reading them
_PREAMBLE = re.compile(rb'(\n*("?sep=.\"?|#\s.*|#|%\s.*|```\w*|@[A-Z_]+(=.*)?)\n)*')
_COMMENT = re.compile(rb"^[#%@].*\n", re.MULTILINE)  # as in SPMF's files
_FOOTER = re.compile(
    rb"(?im)^(```|\x1a|\(\d+ rows?( affected)?\)"
    rb'|"?(grand )?totals?"?(:? \d+( (baskets|rows|orders|transactions))?|[,;\t]+[\d.]+[\d.,;\t]*))'
    rb"\n+\Z"
)
_LIST_A_LINE = re.compile(rb"((\[[^][\n]*]|{[^{}\n]*}|\([^()\n]*\))\n+)+")
_OTHER_FORMATS = {
    rb'\s*(\[\s*[\[{]|(\[\s*)?{\s*"[^"\n]*"\s*:)': "JSON. Load it in Python and give it to Baskets",
    rb"(?i)(%.*\n|\n)*@relation ": "Weka's ARFF. Save it as CSV",
    rb"(?i)\s*<(\?xml|!doctype|html|table)\b": "HTML or XML. Save it as CSV or .xlsx",
    rb"%%MatrixMarket": "a Matrix Market file. Give scipy.io.mmread's matrix to Baskets",
    rb"([01]{6,}\n){3,}\Z": "rows of 0 and 1 without separators. Put commas between the digits",
}


def take_head(chunks: Iterator[bytes]) -> bytes:
    """The first chunks, which hold the rows that the layout is judged from."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(_lines(head[len(_preamble(head)) :])) == SAMPLE_ROWS or len(head) > _MOST_HEAD_BYTES:
            break
    return head


def _lines(text: bytes, count: int = SAMPLE_ROWS) -> list[str]:
    return [line[:-1].decode() for line in islice(io.BytesIO(text), count)]


def parse(head: bytes, chunks: Iterator[bytes], is_csv: bool, hints: Hints) -> tuple[tuple, Source]:
    """The catalogue and baskets of `head` and the `chunks` after it."""
    head, chunks = _without_footer(head), map(_without_footer, chunks)
    if not (hints.layout or hints.separator):
        hints = _by_first_lines(head, hints)
    preamble = b"" if hints.header_rows is not None else _preamble(head)
    if not hints.keep_blank and hints.header_rows is None:
        preamble = head[: len(head) - len(head[len(preamble) :].lstrip(b"\n"))]
    first_line = preamble.count(b"\n") + 1
    mark, is_seen = _separator(head, head[len(preamble) :], is_csv, hints)
    head = head[len(preamble) :]
    names = _item_names(preamble)
    if mark == SPACE:
        head = _without_comments(head, names)
        chunks = (_without_comments(chunk, names) for chunk in chunks)
    count = _SPACED_SAMPLE_ROWS if mark == SPACE else SAMPLE_ROWS
    lines = _lines(head, count + (hints.header_rows or 0))
    if mark == SPACE and re.search(r"(?m) -1 | -2$|^[\d ]+:\d+:[\d ]+$", "\n".join(lines)):
        raise InputError("there are SPMF sequences or utilities. Give plain transactions.")
    quoted = mark != SPACE or any(re.search(r'(^| )"[^"]*"( |$)', line) for line in lines)
    rows = split_lines(lines, mark) if quoted else [line.split() for line in lines]
    plan = layouts.plan(Head(rows, mark != SPACE, text=head), hints)
    top = plan.top + _is_rule(rows, plan.top)
    *above, head = head.split(b"\n", top)
    spare = []
    if plan.top and _is_never_data(rows[plan.top - 1], rows[plan.top :]):
        spare.append(re.escape(above[plan.top - 1]))  # joined files repeat their header
    if plan.layout != "long" and not plan.wanted[0] and hints.item is None:
        spare.append(f'"?{TOTALS}"?{re.escape(mark)}.*'.encode())
    if plan.layout == "ragged" and mark != SPACE and (b"# " in preamble or b"\n# " in head):
        spare.append(b"# .*")
    data = _without_lines(chain([head], chunks), spare, hints.keep_blank)
    # R writes a missing value as NA, and the label as "NA".
    is_bare = plan.missing and re.search(rf'(?<!"){re.escape(plan.missing)}(?!")', "\n".join(lines))
    splitter = Splitter(mark, plan.wanted, quoted, plan.missing, quotes_protect=bool(is_bare))
    spool, labels = _spool(splitter.split(data, first_line + top), splitter, plan, hints)
    _check_labels(labels, is_seen or plan.layout == "matrix" or bool(hints.split))
    if plan.layout != "matrix":
        labels = whole_numbers([names.get(label, label) for label in labels] if names else labels)
    if not hints.keep_blank:  # merging two noisy items would change their noise
        labels = merge_letter_case(labels, lambda: spool.counts(len(labels)))
    if plan.layout == "matrix":
        code_of = {item: code for code, item in enumerate(dict.fromkeys(labels))}
        items, recode = tuple(code_of), np.array([code_of[label] for label in labels], np.int32)
    else:
        items, recode = catalogue_of(labels, blank="")
    return items, spool.source(recode, len(items))


def _without_footer(chunk: bytes) -> bytes:
    found = _FOOTER.search(chunk, max(len(chunk) - 200, 0))
    return chunk[: found.start()] if found else chunk


def _by_first_lines(head: bytes, hints: Hints) -> Hints:
    """Refuse formats that would pass for baskets, and split lines such as {tea,jam}."""
    first = b"".join(islice(io.BytesIO(head), SAMPLE_ROWS))
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, first):
            raise InputError(f"the text is {what}, or give the layout if it is none.")
    if _LIST_A_LINE.fullmatch(first) and b"," in first and b"\t" not in first:
        return replace(hints, layout="ragged", separator="tab", split=hints.split or ",")
    return hints


def _preamble(head: bytes) -> bytes:
    found = _PREAMBLE.match(head)
    return found[0] if found else b""


def _separator(head: bytes, data: bytes, is_csv: bool, hints: Hints) -> tuple[str, bool]:
    """The separator, and whether it is known and not just assumed for want of any."""
    if hints.mark or hints.layout == "fimi":
        return hints.mark or SPACE, True
    lines = _lines(head if re.match(rb'"?sep=', head) else data)
    mark = find_separator([line for line in lines if not line.startswith(("@", "% "))], KNOWN_NAMES)
    if mark is None and any(each.encode() in data for each in SEPARATORS):
        # The first baskets may all have one item.
        found = re.finditer(rb"(?m)^[^#%@\n][^\n\t;|,]*[\t;|,].*", data)
        lines += [line[0].decode() for line in islice(found, SAMPLE_ROWS)]
        mark = find_separator(lines)
    if mark is None:
        return "," if is_csv or hints.layout == "ragged" else SPACE, False
    if mark != SPACE and not is_csv and not hints.layout:
        marked = sum(mark in line for line in lines)
        spaced = sum(SPACE in line.strip() and mark not in line for line in lines)
        if spaced > 2 * marked and 2 * spaced > len(lines):
            raise InputError(
                f"a few lines have {mark!r} and most have only spaces. Say which parts the items: "
                f"{option('separator', mark)}, or space."
            )
    return mark, mark != SPACE


def _item_names(comments: bytes) -> dict[str, str]:
    found = re.findall(r"(?m)^@ITEM=(\S+?)=(.*\S)", comments.decode()) if b"@" in comments else []
    return {number: tidy(name) for number, name in found}


def _without_comments(chunk: bytes, names: dict[str, str]) -> bytes:
    if not any(mark in chunk for mark in b"#%@"):
        return chunk
    names |= _item_names(chunk)
    return _COMMENT.sub(b"", chunk)


def _is_never_data(header: Sequence[str], below: Sample) -> bool:
    words = set(filter(is_word, header))
    return bool(words.difference(*(row for row in below if row != header)))


def _is_rule(rows: Sample, at: int) -> bool:
    """Whether a row under the header is only dashes, which no other row has."""
    dashes = set(chain.from_iterable(rows[at : at + 1])) - {""} if at else set()
    is_dashes = bool(dashes) and not "".join(dashes).strip("-")
    return is_dashes and dashes.isdisjoint(chain.from_iterable(rows[at + 1 :]))


def _without_lines(
    chunks: Iterable[bytes], lines: list[bytes], keep_blank: bool
) -> Iterable[bytes]:
    """An empty line takes the place of each that matches, so that the others keep their numbers."""
    if not lines:
        return chunks
    spare = re.compile(b"\n(?:" + b"|".join(lines) + b")(?=\n)")
    return (spare.sub(b"" if keep_blank else b"\n", b"\n" + chunk)[1:] for chunk in chunks)


def _spool(
    parts: Iterable[Cells], splitter: Splitter, plan: Plan, hints: Hints
) -> tuple[Spool, list[str]]:
    labels = splitter.labels
    if plan.layout == "matrix":
        parts = parsing.items_in_columns(parts, labels, plan, hints.keep_blank)
        labels = list(map(str, distinct(tidy_all(list(compress(plan.names, plan.wanted))))))
    elif plan.layout == "long":
        cells, labels = purchases_in_rows(parts, labels, plan, hints)
        parts = [cells]
    else:
        parts = (parsing.baskets_in_rows(cells, hints.keep_blank) for cells in parts)
    if hints.split and plan.layout != "matrix":
        cells, labels = parsing.split_lists(parsing.joined(parts), labels, hints.split)
        parts = [cells]
    spool = Spool()
    for cells in parts:
        spool.add(cells.starts, cells.raw)
    return spool, labels


def _check_labels(labels: list[str], has_separator: bool) -> None:
    """What the first rows could not show."""
    text = "".join(labels)
    if "\n" in text:
        broken = next(label for label in labels if "\n" in label)
        raise InputError(
            f"the item {broken[:40]!r}… spans lines. Close its quotation mark or, if each line is "
            f"an item, give {option('split', 'newline')}."
        )
    marks = [] if has_separator else [mark for mark in SEPARATORS if mark in text]
    if marks:
        label = next(label for label in labels if marks[0] in label)
        raise InputError(
            f"the item {label[:40]!r} may be several. Say what parts the items, such as "
            f"{option('separator', marks[0])} or space."
        )
