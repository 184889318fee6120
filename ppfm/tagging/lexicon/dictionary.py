"""Look-ups in the digest of WordNet."""

from functools import cache, cached_property
from typing import NamedTuple

import pyarrow.compute as pc

from ppfm.tagging.lexicon.digest import NONE, digest
from ppfm.tagging.lexicon.words import EMOTIONS

SENSES = ("noun", "feeling")
_INFLECTIONS = [
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("men", "man"),
    ("ed", "e"),
    ("ed", ""),
    ("ing", "e"),
    ("ing", ""),
]
_SHORTEST_STEM = 3


class Entry(NamedTuple):
    word: str
    part: str  # of speech: n, v, a or r
    uses: int  # in WordNet's tagged corpus
    noun: int  # the first noun sense, or NONE
    adjective: int


class Dictionary:
    """Words by their spelling, and senses by their number."""

    def __init__(self) -> None:
        self._senses, self._words = digest()
        self._rows = {key: row for row, key in enumerate(self._words["key"].to_pylist())}
        self._entries = [self._words[field].to_pylist() for field in Entry._fields]
        self._names = self._senses["name"].to_pylist()
        self._parents = self._senses["parent"].to_pylist()
        self._emotions = {senses: self._senses[senses].to_numpy() for senses in SENSES}
        self.categories = self._senses["category"].to_pylist()
        self._paths: dict[int, tuple[str, ...]] = {NONE: ()}

    def exact(self, key: str) -> Entry | None:
        row = self._rows.get(key)
        return None if row is None else Entry(*[column[row] for column in self._entries])

    def find(self, key: str) -> Entry | None:
        """The entry spelt `key`, or the one of which it is a regular inflection."""
        if key in self._rows:
            return self.exact(key)
        if not key.endswith(("s", "men", "ed", "ing")):
            return None
        for suffix, ending in _INFLECTIONS:
            if key.endswith(suffix):
                stem = key.removesuffix(suffix) + ending
                if len(stem) >= _SHORTEST_STEM and stem in self._rows:
                    return self.exact(stem)
        return None

    def path(self, sense: int) -> tuple[str, ...]:
        """The names of the classes from the root of the noun tree down to `sense`."""
        if sense not in self._paths:
            self._paths[sense] = (*self.path(self._parents[sense]), self._names[sense])
        return self._paths[sense]

    def emotions(self, sense: int, senses: str) -> tuple[str, ...]:
        return () if sense == NONE else _emotion_words(int(self._emotions[senses][sense]))

    @cached_property
    def plain_words(self) -> list[str]:
        """The words that a misspelling may be corrected to, commonest first."""
        keys = self._words["key"]
        return keys.filter(pc.equal(keys, self._words["word"])).to_pylist()

    @cached_property
    def nouns_by_offset(self) -> dict[int, int]:
        offsets = self._senses["offset"].to_pylist()
        return {offsets[n]: n for n, name in enumerate(self.categories) if name.startswith("noun")}


@cache
def dictionary() -> Dictionary:
    return Dictionary()


@cache
def _emotion_words(bits: int) -> tuple[str, ...]:
    return tuple(word for bit, word in enumerate(EMOTIONS) if bits >> bit & 1)
