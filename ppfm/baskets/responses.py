"""The text form of distorted baskets, one response a line. See docs/privacy.md."""

import hashlib
import json
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise
from urllib.parse import quote, unquote

import numpy as np

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.granules import Block, Granules
from ppfm.baskets.origin import Origin
from ppfm.baskets.reading.encoding import catalogue_of, factorise, is_padding
from ppfm.baskets.reading.hints import is_word, quantity
from ppfm.baskets.reading.spool import Spool
from ppfm.baskets.releases.catalogue import Finder, listed
from ppfm.baskets.releases.noise import random_words, uniform
from ppfm.baskets.rows import block_rows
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


@dataclass(frozen=True)
class Form:
    """A catalogue as responses write it."""

    tokens: np.ndarray  # for each item, as the catalogue lists them
    order: np.ndarray  # of the tokens when sorted
    signature: str
    finder: Finder

    def head(self, origin: Origin) -> str:
        assert origin.distortion
        head = f"ppfm1:p={origin.distortion.p}:q={origin.distortion.q}:catalogue={self.signature}"
        return head + f":floor={origin.floor}" * bool(origin.floor) + ":seeded" * origin.seeded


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
    form = form_of(listed(items))
    chances = np.full(len(form.tokens), 1 - distortion.q)
    if isinstance(basket, Mapping):  # of quantities
        basket = [item for item, amount in basket.items() if _is_bought(item, amount)]
    for item in listed(basket, "the basket"):
        if (place := form.finder.place(str(item))) is None:
            raise InputError(f"The catalogue lacks {item!r}. Mend its spelling, or leave it out.")
        chances[place] = distortion.p
    shown = form.order[uniform(random_words(seed), len(chances)) < chances[form.order]]
    return f"{form.head(Origin(distortion, seed is not None))}:[{'+'.join(form.tokens[shown])}]"


def _is_bought(item: Hashable, amount: object) -> bool:
    """A web form gives its quantities and ticks as text."""
    if not isinstance(amount, str):
        return not is_padding(amount) and bool(amount)
    if is_word(amount.strip()):
        raise InputError(f"The basket has {amount!r} of {item!r}. Give a number, or true or false.")
    return quantity(amount.strip()) > 0


def form_of(items: Iterable[Hashable]) -> Form:
    return _form_of(tuple(map(str, items)))


@lru_cache(maxsize=4)
def _form_of(names: tuple[str, ...]) -> Form:
    if not names or "" in names or len(set(names)) < len(names):
        raise InputError(
            "The catalogue is empty, or has an item without a name, or two that read the same "
            "as text. Give each item its own name."
        )
    tokens = np.array([quote(name, safe="") for name in names], object)
    return Form(tokens, np.argsort(tokens), _signature(names), Finder(names))


def _signature(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return f"{len(ordered)}-{hashlib.sha256(json.dumps(ordered).encode()).hexdigest()[:16]}"


def lines_of(block: Block, length: int, form: Form, origin: Origin) -> Iterator[str]:
    """A response for each of the `length` baskets in a block of a release."""
    starts, codes = block_rows(Granules(length, len(form.tokens), length, lambda _: block), 0)
    head = form.head(origin)
    for start, end in pairwise(starts.tolist()):
        yield f"{head}:[{'+'.join(form.tokens[codes[start:end]].tolist())}]\n"


def is_collection(head: str) -> bool:
    """Whether text holds a response anywhere, and so must not be read as plain baskets."""
    return _START.search(head) is not None


def read(
    lines: Iterable[str], path: StrPath, origin: Origin, distortion: Distortion | None = None
) -> Baskets:
    """Open collected responses, which must all have one distortion and one catalogue."""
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
    source = spool.source(recode, len(items))
    return Baskets.over(items, source, origin.declared(distortion, is_known=True))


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
