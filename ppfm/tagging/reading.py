"""Reading a folksonomy from a table, or from a HetRec 2011 set."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppfm import tables
from ppfm.errors import InputError
from ppfm.files import StrPath, check_size, open_bytes
from ppfm.tables import MARKS, Column, Table, list_mark, report_rows, split_list, words
from ppfm.tagging.folksonomy import LABELS, PLACE, Folksonomy, tidy_assignments
from ppfm.tagging.hetrec import find_hetrec
from ppfm.tagging.writing import from_text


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
_TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")


@dataclass(frozen=True, kw_only=True)
class Options(tables.Options):
    """The keywords of `read_tags`."""

    friends: str | None = None
    columns: dict[str, Column | None] | None = None
    dayfirst: bool | None = None


def read_tags(
    path: StrPath,
    friends: StrPath | None = None,
    columns: Mapping[str, Column | None] | None = None,
    *,
    dayfirst: bool | None = None,
    split: str | None = None,
    header_rows: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Folksonomy:
    """Read assignments, one a row, from text, Excel or Parquet, or from a HetRec folder or zip.

    Columns are found by their usual names. `columns` gives others by name or by number from 1, as
    in `{"user": "owner"}`; `{"time": None}` ignores a role. `friends` is a table of pairs, and
    replaces a HetRec set's own. docs/files.md explains the other keywords.
    """
    for file in (path, "" if friends is None else friends):
        if not isinstance(file, str | os.PathLike):
            raise InputError(
                f"read_tags takes the names of files, not a {type(file).__name__}. "
                "For data in memory, use Folksonomy(frame, friends)."
            )
    if not isinstance(columns, Mapping | None) or not set(columns or ()) <= set(_TAG_ROLES):
        raise InputError(
            f"The columns {columns!r} must map roles to the file's columns, such as user to owner. "
            f"The roles are {', '.join(_TAG_ROLES)}."
        )
    options = Options(
        friends=None if friends is None else os.fspath(friends),
        columns=dict(columns) if columns else None,
        dayfirst=dayfirst,
        split=split,
        header_rows=header_rows,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
    )
    hetrec = find_hetrec(Path(path).expanduser())
    with _opened(hetrec.main if hetrec else path, options, _TAG_ROLES) as (table, found):
        frame = _assignments(table, found, options)
    # Messages carry a file's name and not its folder, since they end up in shared notebooks.
    name = Path(table.source).name
    frame = _filled(hetrec.spelt_out(frame) if hetrec else frame, ["tag", "user", "resource"], name)
    if frame.empty:
        raise table.refusal("there are no assignments: no row has a user, a resource and a tag")
    try:
        frame = tidy_assignments(frame, name, dayfirst)
    except tables.AmbiguousDateError as error:
        ways = [
            (f"the {part} comes first", {"dayfirst": part == "day"}) for part in ("day", "month")
        ]
        raise table.refusal(str(error).removeprefix(f"{name}, ")[:-1], *ways) from None
    if not hetrec:
        frame = _one_tag_a_row(frame, table, found["tag"][0], options)
    pairs = friends if friends is not None else hetrec and hetrec.friends
    tags = Folksonomy(frame, _friendships(pairs, frame) if pairs else None)
    if tables.log.isEnabledFor(logging.INFO):
        common = ", ".join(map(repr, frame["tag"].value_counts().index[:3]))
        counts = f"{len(tags):,} assignments by {len(tags.users):,} users, most often {common}"
        table.announce("HetRec 2011 set" if hetrec else "table of tags", found, counts)
    return tags


@contextmanager
def _opened(
    file: Any, options: Options, roles: dict[str, list[str]]
) -> Iterator[tuple[Table, dict[str, list[int]]]]:
    """A table, and the column of each role that it has."""
    if isinstance(file, str | Path) and os.path.isfile(file):
        check_size(os.path.getsize(file), file)
    known = re.compile("|".join(pattern for patterns in roles.values() for pattern in patterns))
    given = options.columns or {}
    with open_bytes(file) as stream:
        table = tables.open_table(stream, str(file), options, ("read_tags", "audit"), known)
        if table.frame is not None and any(table.frame.index.names):
            table = tables.frame_table(
                table.frame.reset_index(), table.source, options, table.calls
            )
        table.find_header(known, filter(None, given.values()))
        if not table.body:
            raise InputError(f"{file} has no assignments or friends: it is empty below any header.")
        found = {role: table.places(column) for role, column in given.items()}
        taken = [at for places in found.values() for at in places]
        for role in (role for role in roles if role not in given):
            named = [at for at in table.named(roles[role]) if at not in taken]
            alike = [at for at in named if words(table.names[at]) == words(table.names[named[0]])]
            if role == "user" and "tag" in roles:
                alike += _other_users(table, named)
            if len(alike) > 1:
                ways = (
                    (
                        f"it is column {table.name(at)!r}",
                        {"columns": given | {role: table.name(at)}},
                    )
                    for at in alike
                )
                raise table.refusal(f"several columns could be the {role}", *ways)
            found[role] = named[:1]
        yield table, {role: found[role] for role in roles if found[role]}


def _other_users(table: Table, named: list[int]) -> list[int]:
    """Every guarantee counts users, so a page's author must not pass for the person who tags."""
    if not named:
        return []
    people = [".* by|tagger"]
    if not words(table.names[named[0]]).startswith("user"):
        people += [*_USERS, "e ?mail|login|reader|creator"]
    return [at for at in table.named(people) if table.disagree(named[0], at)]


def _assignments(table: Table, found: dict[str, list[int]], options: Options) -> pd.DataFrame:
    """The columns of the roles as strings. Adds to `found` a time that is spread over columns."""
    given = options.columns or {}
    for role in PLACE * any(role in given and not given[role] for role in PLACE):
        found.pop(role, None)
    needed = LABELS + PLACE * any(role in found for role in PLACE)
    if missing := [role for role in needed if role not in found]:
        free = [at for at in range(len(table.body[0])) if [at] not in found.values()]
        guess = dict(zip(missing, map(table.name, free), strict=False))
        case = " and ".join(f"the {role} is in column {name!r}" for role, name in guess.items())
        ways = [(case, {"columns": given | guess})] * (len(guess) == len(missing))
        raise table.refusal(f"no column's name says that it is the {' or '.join(missing)}", *ways)
    if not table.top and options.header_rows is None:
        for at in (places[0] for places in found.values()):
            first, *others = ("".join(row[at : at + 1]) for row in table.body)
            if (
                re.fullmatch(r"\D+", first)
                and others
                and all(re.search(r"\d", cell) for cell in others)
            ):
                ways = [("it is one", {"header_rows": 1}), ("it is data", {"header_rows": 0})]
                raise table.refusal("the first row may be a header", *ways)
    if "time" not in given:
        parts = [table.named([f"(date ?)?{part}"])[:1] for part in _TIME_PARTS]
        clock, date = table.named(["time"])[:1], table.named(["date|day"])[:1]
        if "time" not in found and all(parts[:3]):
            found["time"] = [part[0] for part in parts if part]
        elif (
            clock
            and date
            and not re.match(r"\d{3}|\d+[-/.]", "".join(table.body[0][clock[0] :][:1]))
        ):
            found["time"] = date + clock
    for role, hint in (("time", ".*(time|date).*"), ("latitude", ".*(latitude|lat|coord.*)")):
        for at in table.named([hint])[:1] * (role not in found and role not in given):
            name = table.name(at)
            table.warn(
                f"the column {name!r} was not read. If it is the {role}, give --column "
                f"'{role}={name}' (columns={ {role: name} } in Python)."
            )
    cells = table.strings([*dict.fromkeys(at for places in found.values() for at in places)])
    return pd.DataFrame(
        {role: _joined([cells[at] for at in places]) for role, places in found.items()}
    )


def _joined(parts: list[pd.Series]) -> pd.Series:
    """One column as it is, or a time from a date and a clock, or from a year, a month and so on."""
    text = parts[0]
    for mark, part in zip(" " if len(parts) == 2 else "-- ::", parts[1:], strict=False):
        text = text + mark + (part if len(parts) == 2 else part.str.zfill(2))
    return text.where(parts[0] != "", "") if parts[1:] else text


def _filled(frame: pd.DataFrame, roles: list[str], source: str) -> pd.DataFrame:
    """The rows that have all these labels, without what programs do to a label as they save it."""
    for role in roles:
        is_empty = (frame[role] == "").to_numpy()
        report_rows(frame, is_empty, source, f"no {role}, and so cannot be used")
        frame = frame[~is_empty] if is_empty.any() else frame
    return frame.assign(**{role: _labels(frame[role], role) for role in roles})


def _labels(cells: pd.Series, role: str) -> pd.Series:
    if cells.index.name == "line":  # text, in which `write_tags` marks what looks like a formula
        cells = from_text(cells)
    # A column of numeric ids with a gap in it is saved as 12.0.
    if role != "tag" and cells.str.fullmatch(r"\d+\.0").all():
        return cells.str.removesuffix(".0")
    accented = cells[cells.str.contains(r"[^\x00-\x7f]")].unique()
    composed = {old: new for old in accented if (new := unicodedata.normalize("NFC", old)) != old}
    # Where tags come in both forms, the form is the typist's, and an attacker can use it.
    mixed = role == "tag" and not all(unicodedata.is_normalized("NFD", tag) for tag in accented)
    if mixed or not composed:
        return cells
    changed = cells.isin(composed)
    return cells.mask(changed, cells[changed].map(composed))


def _one_tag_a_row(frame: pd.DataFrame, table: Table, at: int, options: Options) -> pd.DataFrame:
    """Split the cells that list tags, or refuse those that seem to: each would be one odd tag."""
    split, cells = options.split, frame["tag"].iloc[:: 1 + len(frame) // 10_000].tolist()
    if sum(cell.startswith(('[{"', "[{'")) for cell in cells) > len(cells) / 10:
        raise table.refusal("the tags are JSON records. Keep only their names")
    # Under a name such as "tags", one list is sign enough.
    is_plural = str(table.name(at)).lower().endswith("s") and "tag" not in (options.columns or {})
    spaced = sum(" " in cell for cell in cells) > (0 if is_plural else max(len(cells) / 2, 10))
    mark = list_mark(cells, 0 if is_plural else 0.1 if len(cells) >= 20 else 0.5)
    is_told = split is not None and any(
        MARKS.get(split, split) in cell or cell[0] in "[{<" for cell in cells
    )
    if (mark or spaced) and not is_told:
        posts = frame[LABELS].drop_duplicates()
        if posts.duplicated(["user", "resource"]).mean() < 0.1:
            raise table.refusal(
                "some cells look like lists of tags",
                ("a cell lists several tags", {"split": mark or "space"}),
                ("each cell is one tag", {"split": ""}),
            )
    if not split:
        return frame
    lists = [list(filter(None, split_list(cell, split))) for cell in frame["tag"].tolist()]
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    tags = pd.array([tag for each in lists for tag in each], frame["tag"].dtype)
    return frame.iloc[rows].reset_index(drop=True).assign(tag=tags)


def _friendships(file: Any, assignments: pd.DataFrame) -> pd.DataFrame:
    with _opened(file, Options(), _FRIEND_ROLES) as (table, found):
        if len(found) < 2:
            raise table.refusal("the friends need the header row user,friend")
        pairs = table.strings(found["user"] + found["friend"]).set_axis(list(found), axis=1)
    name = Path(table.source).name
    pairs = _filled(pairs, ["friend", "user"], name)
    named = {*pairs["user"].unique(), *pairs["friend"].unique()}
    users = set(assignments["user"].unique())
    if named and named.isdisjoint(users):
        raise InputError(
            f"{name} names nobody who has tags: it has users such as {pairs['user'].iloc[0]!r}, "
            f"the tags such as {assignments['user'].iloc[0]!r}. Use the same ids in both files."
        )
    folded = {user.casefold() for user in users}
    unmatched = [each for each in named - users if each.casefold() in folded]
    what = "a name that matches a user's only in another letter case, and so is somebody else's"
    report_rows(pairs, pairs.isin(unmatched).any(axis=1).to_numpy(), name, what)
    return pairs
