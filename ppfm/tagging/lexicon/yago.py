"""Named entities from a user's YAGO 3 files, hung under WordNet's nouns."""

import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from ppfm.errors import InputError
from ppfm.files import StrPath
from ppfm.tagging.lexicon.spelling import key_of

_WORDNET_CLASS = re.compile(r"<wordnet_.+_1(\d{8})>")
_LITERAL = re.compile(r'"(.*)"(@[\w-]+)?')


class Entity(NamedTuple):
    offset: int  # of the WordNet noun above it
    path: tuple[str, ...]  # YAGO's classes below that noun, then the entity


def named_entities(files: Sequence[StrPath], keys: Collection[str]) -> dict[str, Entity]:
    """The entity that each of `keys` labels. The files stream by twice, as they can be huge."""
    labelled = defaultdict(set)
    above = defaultdict(set)
    labels = 0
    for subject, predicate, value in _facts(files, ["rdfs:label", "rdfs:subClassOf"]):
        if predicate == "rdfs:subClassOf":
            above[subject].add(value)
        elif literal := _LITERAL.fullmatch(value):
            labels += 1
            if (key := key_of(literal[1])) in keys:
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
        for subject in sorted(subjects, key=lambda subject: (key_of(subject) != key, subject)):
            if entity := _climb(subject, above):
                entities[key] = entity
                break
    return entities


def _climb(subject: str, above: dict[str, set[str]]) -> Entity | None:
    """The shortest way up to a WordNet class; of several, the first in alphabetical order."""
    routes: list[tuple[str, ...]] = [(subject,)]
    seen = {subject}
    for route in routes:
        if noun := _WORDNET_CLASS.fullmatch(route[0]):
            return Entity(int(noun[1]), route[1:])
        parents = sorted(above.get(route[0], set()) - seen)
        seen.update(parents)
        routes += [(parent, *route) for parent in parents]
    return None


def _facts(files: Sequence[StrPath], predicates: list[str]) -> Iterator[tuple[str, str, str]]:
    for path in files:
        try:
            with io.TextIOWrapper(pa.input_stream(Path(path).expanduser()), "utf-8-sig") as lines:
                for line in lines:
                    fields = line.rstrip("\n").split("\t")
                    if len(fields) >= 4 and fields[2] in predicates:
                        yield fields[1], fields[2], fields[3]
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"Cannot read {path}: {error}. YAGO's files are tab-separated UTF-8 text."
            ) from error
