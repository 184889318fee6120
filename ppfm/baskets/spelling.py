"""One item for the several ways in which people type its name."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable

from ppfm.baskets.encoding import Encoded, from_codes
from ppfm.baskets.rows import Rows


def tidy(label: str) -> str:
    """A label without stray spaces, and with its accents composed.

    >>> tidy(" whole\\xa0 milk ")
    'whole milk'
    """
    spaced = unicodedata.normalize("NFC", label).replace("\xa0", " ").strip().strip("\ufeff")
    return " ".join(filter(None, spaced.split(" ")))


def whole_numbers(labels: list[str | None]) -> list[str | None]:
    """Mend whole-number ids that were written as 7.0, as pandas does in a column with gaps."""
    if all(label is None or re.fullmatch(r"\d+(\.0)?", label) for label in labels):
        return [label and label.removesuffix(".0") for label in labels]
    return labels


def name_of(item: Hashable) -> Hashable:
    """What the spellings of one name share.

    A code, which has a digit or under three characters, keeps its case: 85123A may not be 85123a.
    """
    is_name = isinstance(item, str) and len(item) > 2 and not any(map(str.isdigit, item))
    return str(item).casefold() if is_name else item


def merge_letter_case(items: tuple, rows: Rows) -> Encoded:
    """Names that differ only in letter case become their commonest spelling."""
    spellings = defaultdict(list)
    for code, item in enumerate(items):
        spellings[name_of(item)].append(code)
    clashes = [codes for codes in spellings.values() if len(codes) > 1]
    if not clashes:
        return items, rows
    labels, counts = list(items), rows.counts()
    for codes in clashes:
        for code in codes:
            labels[code] = items[max(codes, key=counts.__getitem__)]
    example = " and ".join(repr(items[code]) for code in clashes[0])
    logging.getLogger("ppfm").warning(
        "Names that differ only in letter case, such as %s, were read as one item (%d in all).",
        example,
        len(clashes),
    )
    return from_codes(rows.starts, rows.codes, labels)
