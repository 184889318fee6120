"""The text form of distorted baskets, one response a line. See docs/distortion.md."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from urllib.parse import quote, unquote

import numpy as np

from ppfm.baskets.distortion import Distortion, random_words, uniform
from ppfm.baskets.granules import Source
from ppfm.baskets.origin import Origin
from ppfm.baskets.reading.layouts import quantity
from ppfm.baskets.reading.spool import Spool, canonical, catalogue_of, factorise, is_padding
from ppfm.errors import InputError
from ppfm.files import StrPath

# No space, comma, semicolon or quote: a response stays one cell wherever it is kept.
_START = re.compile(r"ppfm\d+:p=")
_RESPONSE = re.compile(r"(ppfm\d+:[^\[\]\s]*):\[([\w.~%+-]*)\]", re.ASCII)
_HEAD = re.compile(
    r"ppfm1:p=([\d.e-]+):q=([\d.e-]+):catalogue=(\d+)-([0-9a-f]{16})(?::floor=(\d+))?(:seeded)?"
)
_RESPONSES_A_PART = 2000
_PADDING = " \t\r\n\"',;\ufeff"


def listed(items: Iterable[Hashable], name: str = "items") -> list[Hashable]:
    """Labels as a list, without repeats or padding."""
    with suppress(TypeError):
        if not isinstance(items, str | bytes) and not hasattr(items, "columns"):
            return [item for item in dict.fromkeys(items) if not is_padding(item)]
    raise InputError(f"Give {name} as a list of strings or numbers, not {type(items).__name__}.")


def finder(catalogue: Iterable[Hashable]) -> Callable[[Hashable], int]:
    """Gives an item's place in the catalogue, or -1. "7" matches 7, and "Tea" matches "tea"."""
    exact = {item: place for place, item in enumerate(catalogue)}
    alike = {canonical(str(item)): place for item, place in exact.items()}
    return lambda item: exact.get(item, alike.get(canonical(str(item)), -1))


class Form:
    """A catalogue as responses write it."""

    def __init__(self, names: tuple[str, ...]) -> None:
        if not names or "" in names or len(set(names)) < len(names):
            raise InputError(
                "The catalogue is empty, or has an item without a name, or two that read the same "
                "as text. Give each item its own name."
            )
        self.tokens = np.array([quote(name, safe="") for name in names], object)
        self.order = np.argsort(self.tokens)
        self.signature = _signature(names)
        self.place = finder(names)

    def line(self, shown: np.ndarray, origin: Origin) -> str:
        """The response that shows the items at these places."""
        assert origin.distortion
        head = f"ppfm1:p={origin.distortion.p}:q={origin.distortion.q}:catalogue={self.signature}"
        head += f":floor={origin.floor}" * bool(origin.floor) + ":seeded" * origin.seeded
        return f"{head}:[{'+'.join(self.tokens[shown].tolist())}]"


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
    form = _cached_form(tuple(map(str, listed(items))))
    chances = np.full(len(form.tokens), 1 - distortion.q)
    if isinstance(basket, Mapping):  # of quantities
        basket = [item for item, amount in basket.items() if _is_bought(item, amount)]
    for item in listed(basket, "the basket"):
        if (place := form.place(str(item))) < 0:
            raise InputError(f"The catalogue lacks {item!r}. Fix its spelling, or leave it out.")
        chances[place] = distortion.p
    shown = form.order[uniform(random_words(seed), len(chances)) < chances[form.order]]
    return form.line(shown, Origin(distortion, seed is not None))


def _is_bought(item: Hashable, amount: object) -> bool:
    """A web form gives its quantities and ticks as text."""
    if not isinstance(amount, str):
        return not is_padding(amount) and bool(amount)
    if math.isnan(number := quantity(amount.strip())):
        raise InputError(f"The basket has {amount!r} of {item!r}. Give a number, or true or false.")
    return number > 0


def _signature(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return f"{len(ordered)}-{hashlib.sha256(json.dumps(ordered).encode()).hexdigest()[:16]}"


def is_collection(head: str) -> bool:
    """Whether text holds a response anywhere, and so must not be read as plain baskets."""
    return _START.search(head) is not None


def read(
    lines: Iterable[str], path: StrPath, origin: Origin, distortion: Distortion | None = None
) -> tuple[tuple[Hashable, ...], Source, Origin]:
    """Parse collected responses, which must all have one distortion and one catalogue."""
    heads: list[str] = []
    bodies, spool = _bodies(lines, path, heads), Spool()
    numbers: dict[str, int] = {}
    while True:
        starts, raw, tokens = factorise(islice(bodies, _RESPONSES_A_PART))
        if len(starts) == 1:
            break
        known = [numbers.setdefault(token, len(numbers)) for token in tokens]
        spool.add(starts, np.array(known, np.int32)[raw])
    if not heads:
        raise InputError(f"{path} has no responses. Give at least one.")
    fields = _HEAD.fullmatch(heads[0])
    assert fields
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


def _bodies(lines: Iterable[str], path: StrPath, heads: list[str]) -> Iterator[list[str]]:
    """The tokens of each response. The head that they share is added to `heads`."""
    for number, line in enumerate(lines, 1):
        # Files that lack a last line end join two responses on a line.
        parts = _RESPONSE.split(line) if isinstance(line, str) else ["?"]
        if "".join(parts[::3]).strip(_PADDING):
            if not heads and isinstance(line, str) and _is_title(line.strip(), number):
                continue
            raise InputError(
                f"Line {number:,} of {path} is not a whole response: it was cut or altered, or "
                "is a plain basket, or has other columns. Keep only whole responses."
            )
        for head, body in zip(parts[1::3], parts[2::3], strict=True):
            if head not in heads:
                _admit(head, heads, f"Line {number:,} of {path}")
            yield body.split("+")


def _is_title(line: str, number: int) -> bool:
    """A comment, Excel's hint, or a column's name as a form or a database exports it."""
    is_name = number <= 2 and not re.search(r"[,;\t\[\]]", line.strip(_PADDING))
    return "ppfm1:" not in line and (is_name or line.startswith(("#", "sep=")))


def _admit(head: str, heads: list[str], place: str) -> None:
    if not head.startswith("ppfm1:"):
        raise InputError(f"{place} is a response of a later version. Upgrade ppfm.")
    try:
        fields = _HEAD.fullmatch(head)
        Distortion(p=float(fields[1] if fields else ""), q=float(fields[2] if fields else ""))
    except ValueError as error:
        raise InputError(f"{place} has the damaged setting {head!r}. Remove it.") from error
    if heads:
        raise InputError(
            f"{place} has {head}, and the lines before it have {heads[0]}. Responses with "
            "different settings or catalogues cannot be mined together: split the file."
        )
    heads.append(head)
