"""One item for the several ways in which people type its name."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np

_UNTIDY = re.compile(r"[^!-~]")


def tidy(label: str) -> str:
    """A label without stray spaces, and with its accents composed.

    >>> tidy(" whole\\xa0 milk ")
    'whole milk'
    """
    spaced = unicodedata.normalize("NFC", label).replace("\xa0", " ").strip().strip("\ufeff")
    return " ".join(filter(None, spaced.split(" ")))


def tidy_all(labels: list[str]) -> list[str]:
    return list(map(tidy, labels)) if _UNTIDY.search("".join(labels)) else labels


def whole_numbers(labels: list[str]) -> list[str]:
    """Mend whole-number ids that were written as 7.0, as pandas does in a column with gaps."""
    if "." in "".join(labels) and all(re.fullmatch(r"(\d+([.]0+)?)?", each) for each in labels):
        return [label.partition(".")[0] for label in labels]
    return labels


def name_of(item: Hashable) -> Hashable:
    """What the spellings of one name share.

    A code, which has a digit or under three characters, keeps its case: 85123A may not be 85123a.
    """
    is_name = isinstance(item, str) and len(item) > 2 and not any(map(str.isdigit, item))
    return str(item).casefold() if is_name else item


def merge_letter_case(labels: list[str], count: Callable[[], np.ndarray]) -> list[str]:
    """Names that differ only in letter case become their commonest spelling."""
    text = "".join(labels)
    if text in (text.lower(), text.upper()):
        return labels
    spellings: defaultdict[Hashable, dict[str, int]] = defaultdict(dict)
    for label in labels:
        spellings[name_of(label)][label] = 0
    clashes = [sorted(each) for each in spellings.values() if len(each) > 1]
    if not clashes:
        return labels
    uses: defaultdict[str, int] = defaultdict(int)
    for label, times in zip(labels, count().tolist(), strict=True):
        uses[label] += times
    chosen = {label: max(clash, key=uses.__getitem__) for clash in clashes for label in clash}
    logging.getLogger("ppfm").warning(
        "Names that differ only in letter case, such as %s, were read as one item (%d in all).",
        " and ".join(map(repr, min(clashes))),
        len(clashes),
    )
    return [chosen.get(label, label) for label in labels]
