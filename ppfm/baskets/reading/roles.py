"""In a table with a purchase a row, which columns name the basket, the item and the rest."""

import re
from collections.abc import Mapping, Sequence

from ppfm.baskets.reading.hints import BASKET_NAMES, ITEM_NAMES, Hints, is_date, places, quantity
from ppfm.dialects import Sample, name_key
from ppfm.errors import InputError

_USUAL_NAMES = {"basket": BASKET_NAMES, "item": ITEM_NAMES}
_QUANTITY = re.compile(
    "(lineitem|item|product|order|ordered|sales?)?(quantity|qty|units|count)(sold|ordered|bought)?"
)
_OCCASION = re.compile(
    "(day|store|shop|branch|outlet|location|till|register|terminal)(id|no|number|nr|num|name|code)?"
)
_LATER = re.compile("ship|deliver|due|updat|modif|expir|return|birth")  # dates, but not of the sale


def column_of(role: str, names: Sequence[str], rows: Sample, width: int, hints: Hints) -> int:
    """The column that was given for the role, or else the one with a usual name."""
    found = places([given := getattr(hints, role)], names, width)
    if given is None:
        keys = list(map(name_key, names))
        taken = places([hints.item, *hints.no_items], names, width)
        found = [keys.index(name) for name in _USUAL_NAMES[role] if name in keys]
        found = [at for at in found if at not in taken]
        for rival in found[1:]:
            if keys[rival] != "id" and _disagree(rows, found[0], rival):
                raise InputError(
                    f"the columns {names[found[0]]!r} and {names[rival]!r} could each be the "
                    f"{role}'s, and do not match. Name one (--{role}; {role}= in Python)."
                )
    if not found:
        raise InputError(
            f"the {role}'s column is not evident. Name it, or number it from 1 (--{role}; "
            f"{role}= in Python). The first row is {list(names[:20])}."
        )
    return found[0]


def _disagree(rows: Sample, chosen: int, rival: int) -> bool:
    """A code and a name for the same thing pair off, but for a few changes of wording."""
    long_enough = (row for row in rows if len(row) > max(chosen, rival))
    pairs = {(row[chosen], row[rival]) for row in long_enough if row[rival]}
    has_gaps = any(not own for own, _ in pairs)
    return has_gaps or any(len(pairs) > 1.2 * len(set(side)) for side in zip(*pairs, strict=True))


def amount(keys: Mapping[int, str], rows: Sample) -> int | None:
    """The column in which a melted matrix says what was not bought. `keys` are the free names."""
    for at, key in keys.items():
        is_flag = key in ("value", "bought", "purchased")
        if is_flag and {quantity(row[at]) for row in rows if at < len(row)} == {0, 1}:
            return at
        if _QUANTITY.fullmatch(key):
            return at
    return None


def occasions(keys: Mapping[int, str], rows: Sample) -> tuple[int, ...]:
    """The columns that say on which day, or in which shop, a purchase was made."""
    first = next(filter(any, rows), [])
    days = [at for at in keys if is_date(cell := "".join(first[at : at + 1])) and day_of(cell)]
    sold = [at for at in days if not _LATER.search(keys[at])]
    return (
        *sold[:1],
        *(at for at, key in keys.items() if _OCCASION.fullmatch(key) and at not in days),
    )


def day_of(cell: object) -> str:
    """A date without its time of day.

    >>> day_of("2020-05-01T10:00:03"), day_of("10:00")
    ('2020-05-01', '')
    """
    return re.sub(r"[T ]?\d\d?:\d\d.*", "", str(cell))
