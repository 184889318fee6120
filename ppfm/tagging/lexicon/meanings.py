"""From a tag to its normal form, its kind, its classes and its emotions (sections 2.1 and 2.2)."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import pandas as pd

from ppfm.errors import one_of
from ppfm.files import StrPath
from ppfm.tagging.lexicon.dictionary import SENSES, Entry, dictionary
from ppfm.tagging.lexicon.digest import NONE
from ppfm.tagging.lexicon.spelling import corrections, parts_of
from ppfm.tagging.lexicon.words import ABBREVIATIONS, FILLERS, OPINIONS, PRONOUNS, TASKS
from ppfm.tagging.lexicon.yago import Entity, named_entities

KINDS = ("content", "context", "subjective", "organisational")
WORD_CLASSES = {
    "opinion": "subjective",
    "quality": "subjective",
    "self-reference": "organisational",
    "task": "organisational",
    "action": "organisational",
}
UNKNOWN = "unknown"

_CONTEXT_CATEGORIES = ("noun.location", "noun.time")
_DATE = re.compile(r"(19|20)\d\d(\d\d){0,2}")
_CORRECTABLE = re.compile(r"[a-z]{5,30}")  # shorter strings are one slip from too many words
_SHORTEST_PIECE, _LONGEST_COMPOUND = 3, 40


class Meaning(NamedTuple):
    """What the lexicon makes of one tag."""

    word: str  # the normal form
    kind: str  # one of KINDS
    path: tuple[str, ...]  # from the root of the class tree down to the tag
    fixed_class: str | None = None  # a word class or UNKNOWN, for a tag outside the noun tree
    noun: int = NONE
    adjective: int = NONE

    def class_at(self, steps: int) -> str:
        """The class that is `steps` above the tag, or the root if that is nearer."""
        return self.fixed_class or self.path[max(0, len(self.path) - 1 - steps)]

    def emotions(self, senses: str = "noun") -> tuple[str, ...]:
        """The nearest of Table 1's words, by their "noun" or their "feeling" senses."""
        one_of(senses, "senses", SENSES)
        as_adjective = senses == "feeling" and self.kind == "subjective" and self.adjective != NONE
        return dictionary().emotions(self.adjective if as_adjective else self.noun, senses)


class Lexicon:
    """WordNet 3.0, with the named entities of any `yago` files.

    A tag's meaning depends on that tag alone, never on the data set around it.

    >>> war, election = Lexicon().meanings(["war", "election"])
    >>> war.class_at(1), election.class_at(1)
    ('military_action.n.01', 'vote.n.02')
    >>> war.class_at(2), election.class_at(2)
    ('group_action.n.01', 'group_action.n.01')
    """

    def __init__(self, yago: StrPath | Sequence[StrPath] = ()) -> None:
        self.yago = [yago] if isinstance(yago, str | os.PathLike) else list(yago)
        self._meanings: dict[str, Meaning] = {}

    def meanings(self, tags: Iterable[Hashable]) -> list[Meaning]:
        texts = [str(tag) for tag in tags]
        if new := [text for text in texts if text not in self._meanings]:
            self._learn(new)
        return [self._meanings[text] for text in texts]

    def explain(self, tags: Iterable[Hashable], steps: int = 1) -> pd.DataFrame:
        """A table of what each tag becomes."""
        tags = list(tags)
        rows = [
            (m.word, m.kind, m.class_at(steps), *(", ".join(m.emotions(s)) for s in SENSES))
            for m in self.meanings(tags)
        ]
        columns = ["word", "kind", "class", *(f"emotions by {senses}" for senses in SENSES)]
        return pd.DataFrame(rows, pd.Index(tags, name="tag"), columns)

    def _learn(self, tags: list[str]) -> None:
        """Try the surest readings first: as written, as a name, as a slip, and last as a phrase."""
        parts = {tag: parts_of(tag) for tag in tags}
        keys = {tag: "".join(words) for tag, words in parts.items()}
        found = {key: _whole(key) for key in keys.values()}
        unread = {key for key, meaning in found.items() if key and not meaning}
        if self.yago and unread:
            for key, entity in named_entities(self.yago, unread).items():
                found[key] = _named(key, entity)
        slips = [key for key in unread if not found[key] and _CORRECTABLE.fullmatch(key)]
        corrected = corrections(slips, dictionary().plain_words)
        for tag, key in keys.items():
            self._meanings[tag] = (
                found[key]
                or (_whole(corrected[key]) if key in corrected and len(parts[tag]) == 1 else None)
                or _phrase(key, parts[tag] if len(parts[tag]) > 1 else _pieces(key))
                or Meaning(key or tag, "content", (UNKNOWN, key or tag), UNKNOWN)
            )


@cache
def default_lexicon() -> Lexicon:
    """One lexicon for the process, so that each tag is looked up once."""
    return Lexicon()


def _whole(key: str) -> Meaning | None:
    key = ABBREVIATIONS.get(key, key)
    entry = dictionary().find(key)
    if key in PRONOUNS:
        return _classed(key, "self-reference")
    if key in TASKS:
        return _classed(key, "task", entry)
    if key in OPINIONS:
        return _classed(entry.word if entry else key, "opinion", entry)
    if _DATE.fullmatch(key) and (year := dictionary().exact("year")):
        return Meaning(key, "context", (*dictionary().path(year.noun), key), noun=year.noun)
    if entry is None:
        return _classed(key, "task", verb) if (verb := _infinitive(key)) else None
    if entry.part == "n":
        return _noun(entry.word, entry.noun)
    return _classed(entry.word, "action" if entry.part == "v" else "quality", entry)


def _infinitive(key: str) -> Entry | None:
    """The verb of "toread" or "to buy"."""
    verb = dictionary().exact(key[2:]) if key.startswith("to") else None
    return verb if verb and verb.part == "v" else None


def _phrase(key: str, words: list[str]) -> Meaning | None:
    """A phrase that WordNet lacks goes by its telling word, or else by its last noun."""
    meanings = [m for word in words if word not in FILLERS and (m := _whole(word))]
    if not meanings:
        return None
    if words[0] == "to":
        return _classed(key, "task")
    for telling in ("self-reference", "task", "opinion"):
        for meaning in meanings:
            if meaning.fixed_class == telling:
                return meaning._replace(word=key, path=(*meaning.path, key))
    head = ([m for m in meanings if not m.fixed_class] or meanings)[-1]
    return head._replace(word=key, path=(*head.path, key))


def _pieces(key: str) -> list[str]:
    """The two words run together in "webdesign": the pair whose rarer word is commonest."""
    if key.startswith("my") and len(key) - 2 >= _SHORTEST_PIECE and dictionary().find(key[2:]):
        return ["my", key[2:]]
    best: list[str] = []
    most = 0  # so both are in WordNet's tagged corpus; any string is made of obscure words
    if len(key) <= _LONGEST_COMPOUND:
        for cut in range(_SHORTEST_PIECE, len(key) - _SHORTEST_PIECE + 1):
            first = dictionary().exact(key[:cut])
            second = first and dictionary().find(key[cut:])
            if first and second and (uses := min(first.uses, second.uses)) > most:
                best, most = [key[:cut], key[cut:]], uses
    return best


def _noun(word: str, sense: int, below: tuple[str, ...] = ()) -> Meaning:
    kind = "context" if dictionary().categories[sense] in _CONTEXT_CATEGORIES else "content"
    return Meaning(word, kind, dictionary().path(sense) + below, noun=sense)


def _named(key: str, entity: Entity) -> Meaning | None:
    sense = dictionary().nouns_by_offset.get(entity.offset)
    return None if sense is None else _noun(key, sense, entity.path)


def _classed(word: str, word_class: str, entry: Entry | None = None) -> Meaning:
    kind = WORD_CLASSES[word_class]
    senses = (entry.noun, entry.adjective) if entry else (NONE, NONE)
    return Meaning(word, kind, (kind, word_class, word), word_class, *senses)
