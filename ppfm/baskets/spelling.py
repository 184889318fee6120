"""One item for the several ways in which people type its name."""

import logging
import unicodedata
from collections import defaultdict

from ppfm.baskets.encoding import Encoded, from_codes
from ppfm.baskets.rows import Rows


def tidy(label: str) -> str:
    """A label without stray spaces, and with its accents composed.

    >>> tidy(" whole\\xa0 milk ")
    'whole milk'
    """
    spaced = unicodedata.normalize("NFC", label).replace("\xa0", " ").strip().strip("\ufeff")
    return " ".join(filter(None, spaced.split(" ")))


def merge_letter_case(items: tuple, rows: Rows) -> Encoded:
    """Names that differ only in letter case become their commonest spelling.

    Codes, which have a digit or under three characters, stay apart: 85123A may not be 85123a.
    """
    spellings = defaultdict(list)
    for code, item in enumerate(items):
        if len(item) > 2 and not any(map(str.isdigit, item)):
            spellings[item.casefold()].append(code)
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
