"""Word lists, and how a tag is spelt. EMOTIONS is the paper's; the others are model-labelled."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# Table 1, row by row. It lists "admiration" twice, so its 43 entries are 42 words.
TABLE_1 = """
    keen earnest sensitive intent tender dynamic snoopy bad panic sympathy daring
    upset hostile inferior empty bitter despair sulky cross neutral grief anguish
    desperate cold admiration great calm free content quiet kind glad eager
    admiration close offensive misgiving hardy bold brave lost understanding shy
"""
EMOTIONS = tuple(dict.fromkeys(TABLE_1.split()))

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
    return _PART.findall(_CAMEL_HUMP.sub(" ", tag).casefold())


def key_of(tag: str) -> str:
    """What "New York", "new_york" and "newyork" have in common."""
    return "".join(parts_of(tag))


def one_edit_apart(first: str, second: str) -> bool:
    """Whether one letter added, dropped or changed, or two swapped, turns one into the other."""
    if first == second:
        return False
    same = 0
    while first[same : same + 1] == second[same : same + 1]:
        same += 1
    a, b = first[same:], second[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def corrections(unknown: Sequence[str], words: Sequence[str]) -> dict[str, str]:
    """For each of `unknown`, the first of `words` that is one edit away and starts alike.

    Two strings one edit apart are equal once each drops at most one letter, so only strings that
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
            if text not in best and one_edit_apart(text, words[word]):
                best[text] = words[word]
    return best
