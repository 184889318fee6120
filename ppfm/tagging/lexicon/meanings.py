"""From a tag to its normal form, its kind, its classes and its emotions (sections 2.1 and 2.2)."""

import io
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ppfm.errors import InputError, one_of
from ppfm.files import StrPath, open_bytes
from ppfm.tagging.lexicon import wordnet
from ppfm.tagging.lexicon.wordnet import LOCATION, NONE, SENSES, TIME, Entry, find, spellings

KINDS = ("content", "context", "subjective", "organisational")
WORD_CLASSES = dict.fromkeys(["opinion", "quality"], "subjective")
WORD_CLASSES |= dict.fromkeys(["self-reference", "task", "action"], "organisational")
UNKNOWN = "unknown"
_TELLING_CLASSES = ("self-reference", "task", "opinion")  # such a word decides a phrase's class

# These word lists are model-labelled.
_OPINIONS = """amazing annoying awesome awful bad beautiful best boring brilliant cool crap crazy
    cute dull epic excellent fantastic favorite favorites favourite favourites fun funny good
    gorgeous great hate helpful hilarious horrible important incredible inspiring interesting
    lame lol love loved lovely neat nice overrated perfect pretty stunning stupid superb
    terrible ugly underrated useful useless weird wonderful worst wow wtf"""
_PRONOUNS = "i me mine my myself our ours self we"
_TASKS = "checkout later pending readlater todo unread wishlist"
_FILLERS = "a an and at by de del der di el for from in la le of on or the to with"
_ABBREVIATIONS = """app=application apps=application bw=monochrome db=database dev=development
    docs=documentation edu=education fav=favorite fave=favorite faves=favorite favs=favorite
    geo=geography gov=government img=image js=javascript lib=library mgmt=management
    nyc=newyorkcity os=operatingsystem pic=photograph pics=photograph ref=reference
    rnb=rhythmandblues scifi=sciencefiction sf=sanfrancisco stats=statistics tech=technology
    ui=userinterface vid=video"""
OPINIONS, PRONOUNS = set(_OPINIONS.split()), set(_PRONOUNS.split())
TASKS, FILLERS = set(_TASKS.split()), set(_FILLERS.split())
ABBREVIATIONS = dict(pair.split("=") for pair in _ABBREVIATIONS.split())

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])")
_ACCENT = re.compile("[\u0300-\u036f]")
_DATE = re.compile(r"(19|20)\d\d(\d\d){0,2}")
_CORRECTABLE = re.compile(r"[a-z]{5,30}")  # shorter strings are one edit from too many words
_SHORTEST_PIECE, _LONGEST_PIECE = 3, 30
_YAGO_NOUN = re.compile(r"<wordnet_.+_1(\d{8})>")
_YAGO_LABEL = re.compile(r'"(.*)"(@[\w-]+)?')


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
        sense = self.adjective if as_adjective else self.noun
        return () if sense == NONE else wordnet.emotions(sense, senses)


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
        new = set(texts).difference(self._meanings)
        unread = {key for key in map(key_of, new) if not _as_written(key)} if self.yago else set()
        names = _yago_names(self.yago, unread) if unread else {}
        self._meanings |= {text: _meaning(text, names) for text in new}
        return [self._meanings[text] for text in texts]


default_lexicon = cache(Lexicon)  # one for the process, so that each tag is looked up once


def parts_of(tag: str) -> list[str]:
    """A tag's words, without case, accents or punctuation.

    >>> parts_of("Café_au-lait"), parts_of("webDesign")
    (['cafe', 'au', 'lait'], ['web', 'design'])
    """
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", tag)))
    return _WORD_BREAK.sub(" ", plain).casefold().split()


def key_of(tag: str) -> str:
    """What "New York", "new_york" and "newyork" have in common."""
    return "".join(parts_of(tag))


def _meaning(tag: str, names: dict[str, Meaning]) -> Meaning:
    """Try the surest readings first: as written, as a name, as a typo, and last as a phrase."""
    parts = parts_of(tag)
    key = "".join(parts)
    meaning = _as_written(key) or names.get(key)
    if not meaning and len(parts) == 1 and _CORRECTABLE.fullmatch(key):
        meaning = _as_written(wordnet.correct(key) or key)
    meaning = meaning or _phrase(key, parts if len(parts) > 1 else _split_compound(key))
    return meaning or Meaning(key or tag, "content", (UNKNOWN, key or tag), UNKNOWN)


def _as_written(key: str) -> Meaning | None:
    key = ABBREVIATIONS.get(key, key)
    entry = find(key)
    if key in PRONOUNS:
        return _in_class(key, "self-reference")
    if key in TASKS:
        return _in_class(key, "task", entry)
    if key in OPINIONS:
        return _in_class(entry.word if entry else key, "opinion", entry)
    if _DATE.fullmatch(key):
        return _noun(key, wordnet.entry("year").noun, below=(key,))
    if entry is None:
        is_to_do = key.startswith("to") and key[2:] in spellings()  # such as "toread"
        verb = find(key[2:]) if is_to_do else None
        return _in_class(key, "task", verb) if verb and verb.part == "v" else None
    if entry.part == "n":
        return _noun(entry.word, entry.noun)
    return _in_class(entry.word, "action" if entry.part == "v" else "quality", entry)


def _phrase(key: str, parts: list[str]) -> Meaning | None:
    """A phrase that WordNet lacks goes by its telling word, or else by its last noun."""
    meanings = [m for word in parts if word not in FILLERS and (m := _as_written(word))]
    if not meanings:
        return None
    if parts[0] == "to":
        return _in_class(key, "task")
    telling = [m for name in _TELLING_CLASSES for m in meanings if m.fixed_class == name]
    nouns = [meaning for meaning in meanings if not meaning.fixed_class]
    head = telling[0] if telling else (nouns or meanings)[-1]
    return head._replace(word=key, path=(*head.path, key))


def _split_compound(key: str) -> list[str]:
    """The two words run together in "webdesign": the pair whose rarer word is commonest."""
    if key.startswith("my") and len(key) - 2 >= _SHORTEST_PIECE and find(key[2:]):
        return ["my", key[2:]]
    best: list[str] = []
    most = 0  # so both are in WordNet's tagged corpus; any string is made of obscure words
    for cut in range(_SHORTEST_PIECE, min(len(key) - _SHORTEST_PIECE, _LONGEST_PIECE) + 1):
        first = find(key[:cut]) if key[:cut] in spellings() else None
        second = first and find(key[cut:])
        if first and second and (uses := min(first.uses, second.uses)) > most:
            best, most = [key[:cut], key[cut:]], uses
    return best


def _noun(word: str, sense: int, below: tuple[str, ...] = ()) -> Meaning:
    kind = "context" if wordnet.category(sense) in (LOCATION, TIME) else "content"
    return Meaning(word, kind, (*map(wordnet.name, wordnet.lineage(sense)), *below), noun=sense)


def _in_class(word: str, word_class: str, entry: Entry | None = None) -> Meaning:
    kind = WORD_CLASSES[word_class]
    senses = (entry.noun, entry.adjective) if entry else (NONE, NONE)
    return Meaning(word, kind, (kind, word_class, word), word_class, *senses)


def _yago_names(files: Sequence[StrPath], keys: Collection[str]) -> dict[str, Meaning]:
    """The entity that each of `keys` labels in YAGO 3. The files can be huge, so they stream."""
    labelled, above, labels = defaultdict(set), defaultdict(set), 0
    for subject, predicate, value in _facts(files, ["rdfs:label", "rdfs:subClassOf"]):
        if predicate == "rdfs:subClassOf":
            above[subject].add(value)
        elif literal := _YAGO_LABEL.fullmatch(value):
            labels += 1
            if (key := key_of(literal[1])) and key in keys:
                labelled[key].add(subject)
    if not labels:
        raise InputError(
            f"No rdfs:label row in {', '.join(map(str, files))}. Give YAGO's labels, types and "
            "taxonomy as tab-separated files: fact id, subject, predicate, object."
        )
    wanted = set().union(*labelled.values())
    for subject, _, value in _facts(files, ["rdf:type"]):
        if subject in wanted:
            above[subject].add(value)

    entities = {}
    for key, subjects in labelled.items():
        # Of the entities with one label, the one named after it is the best known.
        for subject in sorted(subjects, key=lambda name: (key_of(name) != key, name)):
            if entity := _climb(key, subject, above):
                entities[key] = entity
                break
    return entities


def _climb(key: str, subject: str, above: dict[str, set[str]]) -> Meaning | None:
    """The shortest way up to a WordNet class; of several, the first in alphabetical order."""
    routes: list[tuple[str, ...]] = [(subject,)]
    seen = {subject}
    for route in routes:
        if noun := _YAGO_NOUN.fullmatch(route[0]):
            return _noun(key, int(noun[1]), route[1:]) if wordnet.is_noun(int(noun[1])) else None
        parents = sorted(above.get(route[0], set()) - seen)
        seen.update(parents)
        routes += [(parent, *route) for parent in parents]
    return None


def _facts(files: Sequence[StrPath], predicates: list[str]) -> Iterator[tuple[str, str, str]]:
    for path in files:
        try:
            with open_bytes(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as lines:
                for line in lines:
                    fields = line.rstrip("\n").split("\t")
                    if len(fields) >= 4 and fields[2] in predicates:
                        yield fields[1], fields[2], fields[3]
        except UnicodeDecodeError as error:
            raise InputError(f"Cannot read {path}: YAGO's files are UTF-8 text.") from error
