"""How a tag is written: its parts, and the words one slip of the keyboard away."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_ACCENT = re.compile("[\u0300-\u036f]")
_PART = re.compile(r"[^\W_]+")


def parts_of(tag: str) -> list[str]:
    """A tag's words, without case, accents or punctuation.

    >>> parts_of("Café_au-lait"), parts_of("webDesign")
    (['cafe', 'au', 'lait'], ['web', 'design'])
    """
    if not tag.isascii():
        tag = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", tag)))
    elif tag.isalnum() and tag.islower():
        return [tag]
    return _PART.findall(_CAMEL_HUMP.sub(" ", tag).casefold())


def key_of(tag: str) -> str:
    """What "New York", "new_york" and "newyork" have in common."""
    return "".join(parts_of(tag))


def one_slip_apart(first: str, second: str) -> bool:
    """Whether one letter added, dropped or changed, or two swapped, turns one into the other."""
    if first == second:
        return False
    same = 0
    while first[same : same + 1] == second[same : same + 1]:
        same += 1
    a, b = first[same:], second[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def corrections(unknown: Sequence[str], words: Sequence[str]) -> dict[str, str]:
    """For each of `unknown`, the first of `words` that is one slip away and starts alike.

    Two strings one slip apart are equal once each drops at most one letter, so only strings that
    share such a shortening are compared.
    """
    sources = defaultdict(list)
    for text in unknown:
        for gap in range(1, len(text) + 1):
            sources[text[:gap] + text[gap + 1 :]].append(text)
    if not sources:
        return {}
    column = pa.array(words, pa.string())
    gaps = range(1, pc.max(pc.utf8_length(column)).as_py() + 1)
    shortened = pa.chunked_array([pc.utf8_replace_slice(column, gap, gap + 1, "") for gap in gaps])
    found = pc.indices_nonzero(pc.is_in(shortened, pa.array(list(sources), pa.string())))
    matches = zip(found.to_numpy() % len(words), shortened.take(found).to_pylist(), strict=True)
    best: dict[str, str] = {}
    for word, shortening in sorted(set(matches)):
        for text in sources[shortening]:
            if text not in best and one_slip_apart(text, words[word]):
                best[text] = words[word]
    return best
