"""The text form of distorted baskets, one response a line. See docs/distortion.md."""

import hashlib
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from numbers import Real
from typing import Any, cast
from urllib.parse import quote, unquote

import numpy as np

from ppfm.baskets.distortion import Distortion, Origin, random_words, uniform
from ppfm.baskets.granules import Source
from ppfm.baskets.reading.spool import Numbering, Spool, canonical, catalogue_of, is_padding
from ppfm.errors import InputError
from ppfm.files import StrPath

# No space, comma, semicolon or quote: a response stays one cell wherever it is kept.
_RESPONSE = re.compile(r"(ppfm\d+:[^\[\]\s]*):\[([\w.~%+-]*)\]", re.ASCII)
_HEAD = re.compile(
    r"ppfm1:p=(\d\.?\d*(?:e-\d+)?):q=(\d\.?\d*(?:e-\d+)?):catalogue=(\d+)-([0-9a-f]{16})"
    r"(?::floor=(\d+))?(:seeded)?"
)
_RESPONSES_A_PART = 2000
_PADDING = " \t\r\n\"',;\ufeff"


def listed(items: Iterable[Hashable], name: str = "items") -> list[Hashable]:
    """Labels as a list, without repeats or padding."""
    with suppress(TypeError):
        if not isinstance(items, str | bytes | Mapping) and not hasattr(items, "columns"):
            return [item for item in dict.fromkeys(items) if not is_padding(item)]
    raise InputError(f"Give {name} as a list of strings or numbers, not {type(items).__name__}.")


def public_name(label: Any) -> Hashable:
    """One form for all labels that count as the same item, so that the form tells nothing.

    >>> [public_name(label) for label in (" Tea", 7.0, np.int8(7), (True, "JAM"))]
    ['tea', 7, 7, (1, 'jam')]
    """
    if isinstance(label, tuple):
        return tuple(map(public_name, label))
    if isinstance(label, Real | Decimal | np.bool_):
        return int(label) if float(label).is_integer() else float(label)  # type: ignore[arg-type]
    return canonical(str(label)) if isinstance(label, str) else label


def public_catalogue(items: Iterable[Hashable]) -> list[Hashable]:
    """Refuses two spellings of one item, as one purchase could decide which of them is bought."""
    names = listed(items)
    if not names or len(set(map(_as_text, names))) < len(names):
        raise InputError("The catalogue is empty or names an item twice, as Tea and tea would.")
    return names


def _as_text(label: Hashable) -> Hashable:
    return canonical(str(public_name(label)))


def finder(catalogue: Iterable[Hashable]) -> Callable[[Hashable], int]:
    """Gives an item's place in the catalogue, or -1. "7" matches 7, and "Tea" matches "tea"."""
    exact = {item: place for place, item in enumerate(catalogue)}
    alike = {_as_text(item): place for item, place in exact.items()}
    return lambda item: exact[item] if item in exact else alike.get(_as_text(item), -1)


class Form:
    """How responses are written, for one catalogue and one distortion."""

    def __init__(self, names: tuple[str, ...], origin: Origin) -> None:
        if not names or "" in names or len(set(names)) < len(names):
            raise InputError(
                "The catalogue is empty, or has an item without a name, or two that read the same "
                "as text. Give each item its own name."
            )
        noise = cast(Distortion, origin.distortion)
        floor = f":floor={origin.floor}" if origin.floor else ""
        seeded = ":seeded" if origin.seeded else ""
        self.head = f"ppfm1:p={noise.p}:q={noise.q}:catalogue={_signature(names)}{floor}{seeded}"
        self.tokens = np.array([quote(name, safe="") for name in names], object)
        self.place = finder(names)

    def line(self, shown: np.ndarray) -> str:
        """The response that shows these items, given by their places or by a mask."""
        return f"{self.head}:[{'+'.join(self.tokens[shown].tolist())}]"


_cached_form = lru_cache(maxsize=4)(Form)


def distort_basket(
    basket: Iterable[Hashable],
    *,
    items: Iterable[Hashable],
    p: float | None = None,
    q: float | None = None,
    item_epsilon: float | None = None,
    seed: int | None = None,
) -> str:
    """Distort one's own basket over the public catalogue `items`, as a line of text to send.

    `read_baskets` opens a file of such lines, and `Baskets` a list of them.

    >>> distort_basket(["tea"], items=["jam", "tea"], p=1, q=0.999, seed=0)
    'ppfm1:p=1.0:q=0.999:catalogue=2-5ebc21860cdd1dad:seeded:[tea]'
    """
    distortion = Distortion.choose(p=p, q=q, item_epsilon=item_epsilon)
    names = tuple(sorted(map(str, listed(items))))
    form = _cached_form(names, Origin(distortion, seed is not None))
    chances = np.full(len(form.tokens), 1 - distortion.q)
    for item in listed(basket, "the basket"):
        if (place := form.place(str(item))) < 0:
            raise InputError(f"The catalogue lacks {item!r}. Fix its spelling, or leave it out.")
        chances[place] = distortion.p
    return form.line(uniform(random_words(seed), len(chances)) < chances)


def _signature(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return f"{len(ordered)}-{hashlib.sha256(json.dumps(ordered).encode()).hexdigest()[:16]}"


def is_collection(head: str) -> bool:
    """Whether text holds a response anywhere, and so must not be read as plain baskets."""
    return re.search(r"ppfm\d+:p=", head) is not None


def read(
    lines: Iterable[str], path: StrPath, origin: Origin, distortion: Distortion | None = None
) -> tuple[tuple[Hashable, ...], Source, Origin]:
    """Parse collected responses, which must all have one distortion and one catalogue."""
    responses, spool, numbers = _responses(lines, path), Spool(), Numbering()
    head = ""
    while part := list(islice(responses, _RESPONSES_A_PART)):
        head = part[0][0]
        spool.add(*numbers.cells(body.split("+") for _, body in part)[:2])
    if not (fields := _HEAD.fullmatch(head)):
        raise InputError(
            f"{path} has no responses, or their settings are damaged, or they come from a later "
            "version of ppfm. Check the file, or upgrade ppfm."
        )
    p, q, size, digest, floor, seeded = fields.groups()
    items, recode = catalogue_of([unquote(token) or None for token in numbers])
    # An item that no response shows cannot be listed, and then the hash cannot be checked.
    if len(items) >= int(size) and _signature(map(str, items)) != f"{size}-{digest}":
        raise InputError(
            f"The responses in {path} name items outside their catalogue of {size}. "
            "Some were altered: collect them again."
        )
    noise = Distortion(p=float(p), q=float(q))
    origin = replace(origin, distortion=noise, seeded=bool(seeded), floor=int(floor or 0))
    return items, spool.source(recode, len(items)), origin.declared(distortion, is_known=True)


def _responses(lines: Iterable[str], path: StrPath) -> Iterator[tuple[str, str]]:
    """The head and the body of each response."""
    shared = None
    for number, line in enumerate(map(str, lines), 1):
        parts = _RESPONSE.split(line)  # files that lack a last line end join two on a line
        if "".join(parts[::3]).strip(_PADDING) and (shared or not _is_title(line.strip(), number)):
            raise InputError(
                f"Line {number:,} of {path} is not a whole response: it was cut or altered, or "
                "is a plain basket, or has other columns. Keep only whole responses."
            )
        for head, body in zip(parts[1::3], parts[2::3], strict=True):
            if head != (shared := shared or head):
                raise InputError(
                    f"Line {number:,} of {path} has {head}, and those before it have {shared}. "
                    "Responses with different settings cannot be mined together: split the file."
                )
            yield head, body


def _is_title(line: str, number: int) -> bool:
    """A comment, Excel's hint, or a column's name as a form or a database exports it."""
    is_name = number <= 2 and not re.search(r"[,;\t\[\]]", line.strip(_PADDING))
    return "ppfm1:" not in line and (is_name or line.startswith(("#", "sep=")))
