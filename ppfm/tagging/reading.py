"""Reading a folksonomy from a table, or from a HetRec 2011 set (Cantador et al., RecSys 2011)."""

import os
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from ppfm import tables
from ppfm.errors import InputError
from ppfm.files import StrPath, check_size, open_bytes, unguard_formulas
from ppfm.tables import Column, Table, list_mark, report_rows, split_list, words
from ppfm.tagging.folksonomy import LABELS, PLACE, Folksonomy, tidy_assignments
from ppfm.tagging.times_and_places import AmbiguousDateError


def _with_ids(names: str) -> list[str]:
    return [name + end for name in names.split() for end in ("", " ?id")]


# Usual names, as patterns of lower-case words. A URL says more than an id, so it comes first.
_USERS = _with_ids("user user.?name account owner author member uid person")
_THINGS = _with_ids("resource item bookmark photo image movie artist track book document object")
_TIMES = ["time", "(unix ?)?time ?stamp( ?ms| ?utc)?|unix ?time|epoch|ts", "date ?time", "date"]
_TAGS = ["tag", "tag ?(name|value|text)", "tags", "hash ?tags?", "keywords?", "labels?", "tag ?id"]
_TAG_ROLES = {
    "user": [*_USERS, "tagger|(tagged|saved|added|bookmarked|created|posted) ?by"],
    "resource": ["resource", "url", "uri", "href", "link", "path", *_THINGS],
    "tag": _TAGS,
    "time": [*_TIMES, "(date ?)?(tagged|created|taken|added|posted)( ?at)?|(time|date) ?utc"],
    "latitude": ["(gps ?)?latitude", "lat"],
    "longitude": ["(gps ?)?longitude", "lon|lng|long"],
}
_FRIEND_ROLES = {
    "user": [*_USERS, "source|from|user ?(id ?)?[1a]|follower"],
    "friend": [*_with_ids("friend contact"), "target|to|user ?(id ?)?[2b]|followee"],
}
_PEOPLE = "|".join([*_USERS, ".* by|tagger|e ?mail|login|reader|creator"])
_TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
_HETREC_MAIN = re.compile(r"(?i)user_tagged(bookmarks|artists|movies)(-timestamps)?\.dat")
_HETREC_FRIENDS = {"user_friends.dat", "user_contacts-timestamps.dat", "user_contacts.dat"}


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
    for file in (path, friends):
        if not isinstance(file, str | os.PathLike | None):
            kind = type(file).__name__
            raise InputError(f"Name a file, not a {kind}. For a frame, use Folksonomy.")
    if not isinstance(columns, Mapping | None) or not set(columns or ()) <= set(_TAG_ROLES):
        raise InputError(f"{columns!r} must map roles to columns. The roles are {[*_TAG_ROLES]}.")
    given = Options(friends=str(friends) if friends else None, columns=columns or None, **options)
    hetrec = find_hetrec(Path(path).expanduser())
    table, found, frame = _read(hetrec.get("main", path), given, _TAG_ROLES)
    frame = _spelt_out(frame, hetrec) if hetrec else frame
    frame = _labelled(frame, ["tag", "user", "resource"], table)
    if frame.empty:
        raise table.refusal("there are no assignments: no row has a user, a resource and a tag")
    try:
        frame = tidy_assignments(frame, Path(table.source).name, given.dayfirst)
    except AmbiguousDateError as error:
        ways = {"days come first": {"dayfirst": True}, "months come first": {"dayfirst": False}}
        raise table.refusal(str(error), ways) from None
    frame = frame if hetrec else _one_tag_a_row(frame, table, str(table.name(found["tag"][0])))
    pairs = friends or hetrec.get("friends")
    tags = Folksonomy(frame, _friendships(pairs, frame["user"].unique()) if pairs else None)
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
    """The places of the given columns, and of those with the usual names for the other roles."""
    given, has_tags = table.options.columns or {}, "tag" in roles
    found = {role: table.places(column) for role, column in given.items()}
    for role in (role for role in roles if role not in given):
        named = [at for at in table.named(*roles[role]) if [at] not in found.values()]
        rivals = [at for at in named if words(table.names[at]) == words(table.names[named[0]])]
        if role == "user" and named and has_tags:  # every guarantee counts users
            is_plain = named[0] in table.named("user.*")
            rivals += table.named(".* by|tagger" if is_plain else _PEOPLE)
        places = table.choose(role, rivals)
        found[role] = _time_columns(table, places) if role == "time" else places
    if not all(given.get(role, True) for role in PLACE):
        found |= {role: [] for role in PLACE}
    needed = list(LABELS if has_tags else roles)
    needed += PLACE if any(map(found.get, PLACE)) else []
    if missing := [role for role in needed if not found[role]]:
        free = [at for at in range(len(table.body[0])) if [at] not in found.values()]
        guess = dict(zip(missing, map(table.name, free), strict=False))
        way = {f"the columns are {guess}": table.options.naming(guess)}
        problem = f"the header row names no {' or '.join(missing)}"
        raise table.refusal(problem, way if has_tags and len(guess) == len(missing) else {})
    if not table.top and table.options.header_rows is None and table.body[1:]:
        for first, *others in zip(*table.body, strict=False):
            if re.fullmatch(r"\D+", first) and all(re.search(r"\d", each) for each in others):
                ways = {"it is one": {"header_rows": 1}, "it is data": {"header_rows": 0}}
                raise table.refusal("the first row may be a header", ways)
    return {role: found[role] for role in roles if found[role]}


def _time_columns(table: Table, named: list[int]) -> list[int]:
    """A time may be spread over a date and a clock, or over a year, a month, a day and so on."""
    if not named:
        columns = (table.named(f"(date ?)?{part}") for part in _TIME_PARTS)
        parts = [places[0] for places in takewhile(bool, columns)]  # or an hour could be the day
        return parts if len(parts) > 2 else []
    is_clock = re.match(r"\d\d?:|$", "".join(table.body[0][named[0] :][:1]))
    dates = table.named("date|day")[:1]
    return dates + named if is_clock and dates != named else named


def _joined(parts: list[pd.Series]) -> pd.Series:
    """One column as it is, or a time from the columns that it is spread over."""
    text = parts[0]
    for mark, part in zip(" " if len(parts) == 2 else "-- ::", parts[1:], strict=False):
        text = text + mark + (part if len(parts) == 2 else part.str.zfill(2))
    return text.where(parts[0] != "", "") if parts[1:] else text


def _labelled(frame: pd.DataFrame, roles: list[str], table: Table) -> pd.DataFrame:
    """The rows that have all these labels, without what programs do to a label as they save it."""
    for role in roles:
        is_empty = frame[role] == ""
        report_rows(is_empty, Path(table.source).name, f"no {role}, and so cannot be used")
        frame = frame[~is_empty]
        cells = frame[role]
        if role != "tag" and all(re.fullmatch(r"\d+\.0", cell) for cell in cells.array):
            cells = cells.str.removesuffix(".0")  # numeric ids beside a gap
        unusual = cells[cells.str.contains(r"'|[^\x00-\x7f]")]
        typed = unusual.map(unguard_formulas).astype(str) if table.text else unusual
        # Where tags come in both forms, the form is the typist's, and an attacker can use it.
        if role != "tag" or typed.str.normalize("NFD").equals(typed):
            typed = typed.str.normalize("NFC")
        cells = cells if typed.equals(unusual) else typed.reindex(cells.index).fillna(cells)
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
    if name.lower().endswith("s") and "tag" not in (table.options.columns or {}):
        mark = list_mark(cells)  # under a name such as "tags", one list is sign enough
        is_spaced = any(" " in cell for cell in cells)
    else:
        mark = list_mark(cells, 0.1 if len(cells) >= 20 else 0.5)
        is_spaced = sum(" " in cell for cell in cells) > max(len(cells) / 2, 10)
    is_suspect = split is None and (mark or is_spaced)
    # Where a post has several rows, each is likely to hold one tag, unless most look like lists.
    if is_suspect and (
        list_mark(cells, 0.5) or frame.duplicated(["user", "resource"]).mean() < 0.1
    ):
        ways = {"they are": {"split": mark or "space"}, "each cell is one tag": {"split": ""}}
        raise table.refusal("some cells look like lists of tags", ways)
    return frame


def _friendships(file: Any, users: Any) -> pd.DataFrame:
    table, _, pairs = _read(file, Options(), _FRIEND_ROLES)
    pairs = _labelled(pairs, ["friend", "user"], table)
    is_user, folded = pairs.isin(set(users)), set(map(str.casefold, users))
    if len(pairs) and not is_user.any(axis=None):
        raise table.refusal(f"nobody has tags. Use the same ids as the tags, such as {users[0]!r}")
    is_alike = pairs.map(str.casefold).isin(folded) & ~is_user
    what = "a name that matches a user's only in another letter case, and so is somebody else's"
    report_rows(is_alike.any(axis=1), Path(table.source).name, what)
    return pairs


def find_hetrec(path: Path) -> dict[str, Any]:
    """The files of the HetRec set that `path` holds or is the main file of, or else none."""
    files: list[Any] = list(path.iterdir()) if path.is_dir() else [path]
    if path.suffix.lower() == ".zip":
        with suppress(OSError, zipfile.BadZipFile):  # reading it as a table will say what is wrong
            files = list(zipfile.Path(path).iterdir())
    files += [file for each in files if each.is_dir() for file in each.iterdir()]
    mains = [file for file in files if _HETREC_MAIN.fullmatch(file.name) and file.is_file()]
    if len({str(main.parent) for main in mains}) > 1:
        names = ", ".join(sorted({main.parent.name for main in mains}))
        raise InputError(f"{path} holds several HetRec sets: {names}. Name one.")
    if not mains and path.is_dir():
        raise InputError(
            f"{path} is a folder, but not a HetRec 2011 set: it has no user_tagged….dat file. "
            "Name the table of assignments itself."
        )
    if not mains:
        return {}
    main = min(mains, key=str)  # the one with timestamps, if it is there
    named = {file.name.lower(): file for file in main.parent.iterdir()}
    if "tags.dat" not in named:
        raise InputError(f"{main.parent} lacks tags.dat, the texts of its tags.")
    # The catalogue of movies has no URLs.
    catalogue = re.sub("user_tagged|-timestamps|movies", "", main.name.lower())
    friends = min(_HETREC_FRIENDS & named.keys(), default="")
    roles = {"tags": "tags.dat", "urls": catalogue, "friends": friends}
    return {"main": main} | {role: named[name] for role, name in roles.items() if name in named}


def _spelt_out(frame: pd.DataFrame, hetrec: dict[str, Any]) -> pd.DataFrame:
    """HetRec's assignments, with texts for the tags' ids and URLs for the resources'."""
    texts = _look_up(frame["tag"], hetrec["tags"], "(tag )?value")
    if len(unknown := frame["tag"][texts.isna() & (frame["tag"] != "")]):
        raise InputError(
            f"{hetrec['main']}, row {unknown.index[0]}: tags.dat has no tag {unknown.iloc[0]!r}. "
            "Take both files from the same archive."
        )
    if "urls" in hetrec:  # Last.fm tags artists that its catalogue lacks. They keep their ids.
        urls = _look_up(frame["resource"], hetrec["urls"], "url")
        frame = frame.assign(resource=urls.mask(urls == "").fillna(frame["resource"]))
    return frame.assign(tag=texts.fillna(""))


def _look_up(ids: pd.Series, file: Any, heading: str) -> pd.Series:
    """The text of each id, from under this heading in a HetRec table."""
    options = Options(separator="tab", header_rows=1, columns={"id": 1})
    _, _, pairs = _read(file, options, {"id": [], "text": [heading]})
    codes, distinct = ids.factorize()
    return pairs.groupby("id")["text"].first().reindex(distinct).iloc[codes].set_axis(ids.index)
