"""WordNet boiled down to two tables, which load many times faster than nltk's reader."""

import hashlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import feather

from ppfm.files import atomic, cache_folder
from ppfm.tagging.lexicon.spelling import key_of
from ppfm.tagging.lexicon.wordnet import wordnet, wordnet_folder
from ppfm.tagging.lexicon.words import EMOTIONS

NONE = -1
_PARTS_OF_SPEECH = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "a"}


def digest() -> tuple[pa.Table, pa.Table]:
    """The tables of senses and of words, from the cache if it has them."""
    sources = [Path(__file__).with_name(f"{name}.py") for name in ("digest", "spelling", "words")]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    paths = [cache_folder("lexicon") / f"{name}-{version}.arrow" for name in ("senses", "words")]
    try:
        return feather.read_table(paths[0]), feather.read_table(paths[1])
    except (OSError, pa.ArrowInvalid):
        tables = _build()
    for table, path in zip(tables, paths, strict=True):
        with atomic(path) as scratch:
            feather.write_feather(table, scratch)
    return tables


def _build() -> tuple[pa.Table, pa.Table]:
    senses = [*wordnet().all_synsets("n"), *wordnet().all_synsets("a")]
    numbers = {sense.name(): number for number, sense in enumerate(senses)}
    return _senses(senses, numbers), _words(senses)


def _senses(senses: list[Any], numbers: dict[str, int]) -> pa.Table:
    """A row a noun or adjective sense: its parent in the noun tree, and its nearest emotions."""
    parents = []
    cross_links = []
    for number, sense in enumerate(senses):
        above = sense.hypernyms() + sense.instance_hypernyms()
        parents.append(min((numbers[parent.name()] for parent in above), default=NONE))
        if sense.pos() != "n":
            derived = [f for lemma in sense.lemmas() for f in lemma.derivationally_related_forms()]
            related = [form.synset() for form in derived] + sense.attributes() + sense.similar_tos()
            cross_links += [(number, numbers[s.name()]) for s in related if s.name() in numbers]
    tree = [(child, parent) for child, parent in enumerate(parents) if parent != NONE]

    nouns, feelings = np.zeros((2, len(senses)), np.int64)
    for bit, word in enumerate(EMOTIONS):
        for sense in wordnet().synsets(word):
            if word not in map(str.lower, sense.lemma_names()):
                continue  # a sense of its stem: nltk finds "lose" under "lost"
            if sense.pos() == "n":
                nouns[numbers[sense.name()]] |= 1 << bit
            if sense.pos() in "as" or sense.lexname() == "noun.feeling":
                feelings[numbers[sense.name()]] |= 1 << bit
    return pa.table(
        {
            "name": list(numbers),
            "offset": [sense.offset() for sense in senses],
            "category": [sense.lexname() for sense in senses],
            "parent": parents,
            "noun": nearest_marks(nouns, np.array(tree)),
            "feeling": nearest_marks(feelings, np.array(tree + cross_links)),
        }
    )


def nearest_marks(marks: np.ndarray, links: np.ndarray) -> np.ndarray:
    """For each node of an undirected graph, the union of the bits of its nearest marked nodes.

    >>> nearest_marks(np.array([1, 0, 0, 0, 2]), np.array([[0, 1], [1, 2], [2, 3], [3, 4]]))
    array([1, 1, 3, 2, 2])
    """
    marks = marks.copy()
    start, end = np.concatenate([links, links[:, ::-1]]).T
    while (frontier := (marks[start] != 0) & (marks[end] == 0)).any():
        np.bitwise_or.at(marks, end[frontier], marks[start[frontier]])
    return marks


def _words(senses: list[Any]) -> pa.Table:
    """A row a spelling, commonest first: its word, usual part of speech and first senses."""
    numbers = {("n" if s.pos() == "n" else "a", s.offset()): n for n, s in enumerate(senses)}
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    first = {}
    # One pass over the sense index; nltk would search the file anew for each word's count.
    for line in (wordnet_folder() / "index.sense").read_text("utf-8").splitlines():
        sense_key, offset, rank, count = line.split()
        word, code = sense_key.split("%")
        part = _PARTS_OF_SPEECH[code[0]]
        uses[word][part] += int(count)
        if rank == "1":
            first[word, part] = numbers.get((part, int(offset)), NONE)

    spellings: dict[str, str] = {}
    for word in sorted(uses, key=lambda word: (not word.isalpha(), -uses[word].total(), word)):
        spellings.setdefault(key_of(word), word)
    for name in ("noun.exc", "verb.exc", "adj.exc"):
        for line in (wordnet_folder() / name).read_text("utf-8").splitlines():
            form, word, *_ = line.split()
            if word in uses:
                spellings.setdefault(key_of(form), word)
    words = list(spellings.values())
    return pa.table(
        {
            "key": list(spellings),
            "word": words,
            "part": [_usual_part(uses[word]) for word in words],
            "uses": [uses[word].total() for word in words],
            "noun": [first.get((word, "n"), NONE) for word in words],
            "adjective": [first.get((word, "a"), NONE) for word in words],
        }
    )


def _usual_part(uses: Counter[str]) -> str:
    """The counts come from prose, but tags name things: "design" and "travel" are nouns."""
    bias = {"n": 1, "a": 1, "r": 1, "v": 0.05}
    return max((part for part in bias if part in uses), key=lambda p: (uses[p] + 1) * bias[p])
