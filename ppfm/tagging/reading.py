"""Reading a folksonomy from a table, or from a HetRec 2011 set."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from ppfm import tables
from ppfm.errors import InputError
from ppfm.files import StrPath, check_size, open_bytes, unguard_formulas
from ppfm.tables import Column, Table, list_mark, report_rows, split_list, words
from ppfm.tagging.folksonomy import LABELS, PLACE, Folksonomy, tidy_assignments
from ppfm.tagging.hetrec import find_hetrec


def _with_ids(names: str) -> list[str]:
    return [name + end for name in names.split() for end in ("", " ?id")]


# Usual names, as patterns of lower-case words. A URL says more than an id, so it comes first.
_USERS = _with_ids("user user.?name account owner author member uid person")
_TAG_ROLES = {
    "user": [*_USERS, "tagger|(tagged|saved|added|bookmarked|created|posted) ?by"],
    "resource": [
        *("resource", "url", "uri", "href", "link", "path"),
        *_with_ids("resource item bookmark photo image movie artist track book document object"),
    ],
    "tag": [
        "tag",
        "tag ?(name|value|text)",
        "tags",
        "hash ?tags?",
        "keywords?",
        "labels?",
        "tag ?id",
    ],
    "time": [
        *("time", "(unix ?)?time ?stamp( ?ms| ?utc)?|unix ?time|epoch|ts", "date ?time", "date"),
        "(date ?)?(tagged|created|taken|added|posted)( ?at)?|(time|date) ?utc",
    ],
    "latitude": ["(gps ?)?latitude", "lat"],
    "longitude": ["(gps ?)?longitude", "lon|lng|long"],
}
_FRIEND_ROLES = {
    "user": [*_USERS, "source|from|user ?(id ?)?[1a]|follower"],
    "friend": [*_with_ids("friend contact"), "target|to|user ?(id ?)?[2b]|followee"],
}
_PEOPLE = ".* by|tagger|e ?mail|login|reader|creator"
_TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")


@dataclass(frozen=True, kw_only=True)
class Options(tables.Options):
    """The keywords of `read_tags`."""

    friends: str | None = None
    columns: Any = None
    dayfirst: bool | None = None

    CALLS = ("read_tags", "audit")
    NAMES = "|".join(chain(*_TAG_ROLES.values(), *_FRIEND_ROLES.values()))

    @property
    def given_columns(self) -> list[Column]:
        return list(filter(None, (self.columns or {}).values()))

    def naming(self, roles: dict[str, Any]) -> dict[str, Any]:
        return {"columns": {**(self.columns or {}), **roles}}


def read_tags(
    path: StrPath,
    friends: StrPath | None = None,
    columns: Mapping[str, Column | None] | None = None,
    **options: Any,
) -> Folksonomy:
    """Read assignments, one a row, from text, Excel or Parquet, or from a HetRec folder or zip.

    Columns are found by their usual names. `columns` gives others by name or by number from 1, as
    in `{"user": "owner"}`; `{"time": None}` ignores a role. `friends` is a table of pairs, and
    replaces a HetRec set's own. The `options` are dayfirst, split, header_rows, separator,
    encoding and sheet: see docs/files.md.
    """
    for file in (
        each for each in (path, friends) if not isinstance(each, str | os.PathLike | None)
    ):
        raise InputError(f"Name a file, not a {type(file).__name__}. For a frame, use Folksonomy.")
    if not isinstance(columns, Mapping | None) or not set(columns or ()) <= set(_TAG_ROLES):
        raise InputError(f"{columns!r} must map roles to columns. The roles are {[*_TAG_ROLES]}.")
    given = Options(friends=str(friends) if friends else None, columns=columns or None, **options)
    hetrec = find_hetrec(Path(path).expanduser())
    table, found, frame = _read(hetrec.main if hetrec else path, given, _TAG_ROLES)
    frame = _filled(
        hetrec.spelt_out(frame) if hetrec else frame, ["tag", "user", "resource"], table
    )
    if frame.empty:
        raise table.refusal("there are no assignments: no row has a user, a resource and a tag")
    try:
        frame = tidy_assignments(frame, Path(table.source).name, given.dayfirst)
    except tables.AmbiguousDateError as error:
        ways = {"it is the day": {"dayfirst": True}, "it is the month": {"dayfirst": False}}
        raise table.refusal(str(error), ways) from None
    frame = frame if hetrec else _one_tag_a_row(frame, table, str(table.name(found["tag"][0])))
    pairs = friends or (hetrec and hetrec.friends)
    tags = Folksonomy(frame, _friendships(pairs, frame) if pairs else None)
    common = frame["tag"].value_counts().index[:3].tolist()
    counts = f"{len(tags):,} assignments by {frame['user'].nunique():,} users, most often {common}"
    table.announce("HetRec 2011 set" if hetrec else "table of tags", found, counts)
    return tags


def _read(file: Any, options: Options, roles: dict[str, list[str]]) -> tuple[Table, dict, Any]:
    """A table, the columns of each role that it has, and a frame of strings with those roles."""
    if isinstance(file, str | Path) and os.path.isfile(file):
        check_size(os.path.getsize(file), file)
    with open_bytes(file) as stream:
        table = tables.open_table(stream, str(file), options)
        if table.frame is not None and any(table.frame.index.names):
            table = tables.frame_table(table.frame.reset_index(), table.source, options)
        table.find_header()
        if not table.body:
            raise InputError(f"{file} has no assignments or friends: it is empty below any header.")
        found = _find_columns(table, roles)
        cells = table.strings(sorted({*chain(*found.values())}))
    joined = {role: _joined([cells[at] for at in places]) for role, places in found.items()}
    return table, found, pd.DataFrame(joined)


def _find_columns(table: Table, roles: dict[str, list[str]]) -> dict[str, list[int]]:
    given = table.options.columns or {}
    found = {role: table.places(column) for role, column in given.items()}
    for role in (role for role in roles if role not in given):
        named = [at for at in table.named(*roles[role]) if [at] not in found.values()]
        rivals = [at for at in named if words(table.names[at]) == words(table.names[named[0]])]
        if role == "user" and named and "tag" in roles:  # every guarantee counts users
            is_plain = named[0] in table.named("user.*")
            rivals += table.named(".* by|tagger" if is_plain else "|".join([*_USERS, _PEOPLE]))
        found[role] = table.choose(role, rivals)
    if "tag" in roles and "time" not in given:  # a time may be spread over columns
        parts = [at for part in _TIME_PARTS for at in table.named(f"(date ?)?{part}")[:1]]
        is_clock = any(
            re.match(r"\d\d?:|$", "".join(table.body[0][at:][:1])) for at in found["time"]
        )
        dates = [at for at in table.named("date|day")[:is_clock] if at not in found["time"]]
        found["time"] = dates + found["time"] or parts * (len(parts) > 2)
    ignored = PLACE * any(role in given and not given[role] for role in PLACE)
    found = {role: found[role] for role in roles if found[role] and role not in ignored}
    needed = LABELS + PLACE * any(role in found for role in PLACE) if "tag" in roles else [*roles]
    if missing := [role for role in needed if role not in found]:
        free = [at for at in range(len(table.body[0])) if [at] not in found.values()]
        guess = dict(zip(missing, map(table.name, free), strict=False))
        way = {f"the columns are {guess}": table.options.naming(guess)}
        is_complete = len(guess) == len(missing) and "tag" in roles
        raise table.refusal(
            f"the header row names no {' or '.join(missing)}", way if is_complete else {}
        )
    if not table.top and table.options.header_rows is None:
        for first, *others in zip(*table.body, strict=False):
            if (
                re.fullmatch(r"\D+", first)
                and others
                and all(re.search(r"\d", each) for each in others)
            ):
                ways = {"it is one": {"header_rows": 1}, "it is data": {"header_rows": 0}}
                raise table.refusal("the first row may be a header", ways)
    return found


def _joined(parts: list[pd.Series]) -> pd.Series:
    """One column as it is, or a time from a date and a clock, or from a year, a month and so on."""
    text = parts[0]
    for mark, part in zip(" " if len(parts) == 2 else "-- ::", parts[1:], strict=False):
        text = text + mark + (part if len(parts) == 2 else part.str.zfill(2))
    return text.where(parts[0] != "", "") if parts[1:] else text


def _filled(frame: pd.DataFrame, roles: list[str], table: Table) -> pd.DataFrame:
    """The rows that have all these labels, without what programs do to a label as they save it."""
    for role in roles:
        is_empty = frame[role] == ""
        report_rows(is_empty, Path(table.source).name, f"no {role}, and so cannot be used")
        frame = frame[~is_empty] if is_empty.any() else frame
        # In text, `write_tags` marks what looks like a formula.
        cells = frame[role].map(unguard_formulas).astype(str) if table.text else frame[role]
        if role != "tag" and cells.str.fullmatch(r"\d+\.0").all():  # numeric ids beside a gap
            cells = cells.str.removesuffix(".0")
        accented = cells[cells.str.contains(r"[^\x00-\x7f]")].unique()
        composed = {old: unicodedata.normalize("NFC", old) for old in accented}
        # Where tags come in both forms, the form is the typist's, and an attacker can use it.
        is_mixed = role == "tag" and not all(
            unicodedata.is_normalized("NFD", tag) for tag in accented
        )
        if not is_mixed and any(old != new for old, new in composed.items()):
            cells = cells.map(composed).fillna(cells)
        frame = frame.assign(**{role: cells})
    return frame


def _one_tag_a_row(frame: pd.DataFrame, table: Table, name: str) -> pd.DataFrame:
    """Split the cells that list tags, or refuse those that seem to: each would be one odd tag."""
    if split := table.options.split:
        lists = [list(filter(None, split_list(cell, split))) for cell in frame["tag"].tolist()]
        other = list_mark([each[0] for each in lists[:100] if each], 0.5)
        if other and max(map(len, lists)) == 1:
            raise table.refusal(f"{split!r} splits no cell", {f"{other!r} does": {"split": other}})
        return frame.assign(tag=lists).explode("tag").dropna(subset="tag").astype({"tag": str})
    cells = frame["tag"].iloc[:: 1 + len(frame) // 10_000].tolist()
    # Under a name such as "tags", one list is sign enough.
    is_plural = name.lower().endswith("s") and "tag" not in (table.options.columns or {})
    spaced = sum(" " in cell for cell in cells) > (0 if is_plural else max(len(cells) / 2, 10))
    mark = list_mark(cells, 0 if is_plural else 0.1 if len(cells) >= 20 else 0.5)
    # Where a post has several rows, each is likely to hold one tag, unless most look like lists.
    is_likely = list_mark(cells, 0.5) or frame.duplicated(["user", "resource"]).mean() < 0.1
    if (mark or spaced) and split is None and is_likely:
        ways = {"they are": {"split": mark or "space"}, "each cell is one tag": {"split": ""}}
        raise table.refusal("some cells look like lists of tags", ways)
    return frame


def _friendships(file: Any, assignments: pd.DataFrame) -> pd.DataFrame:
    table, _, pairs = _read(file, Options(), _FRIEND_ROLES)
    pairs, users = _filled(pairs, ["friend", "user"], table), assignments["user"].drop_duplicates()
    if len(pairs) and not pairs.isin(set(users)).any(axis=None):
        raise table.refusal(
            f"nobody has tags. Use the same ids as the tags, such as {users.iloc[0]!r}"
        )
    is_alike = pairs.map(str.casefold).isin(set(users.str.casefold()))
    what = "a name that matches a user's only in another letter case, and so is somebody else's"
    report_rows((is_alike & ~pairs.isin(set(users))).any(axis=1), Path(table.source).name, what)
    return pairs
