"""Reading a folksonomy from a table, or from a HetRec 2011 set."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ppfm.errors import InputError
from ppfm.files import StrPath
from ppfm.tables import locate, name_key, read_table
from ppfm.tagging.folksonomy import LABELS, PLACE, Folksonomy, log, report_rows, tidy_assignments
from ppfm.tagging.hetrec import find_hetrec
from ppfm.tagging.readers.columns import (
    FRIEND_COLUMNS,
    TAG_COLUMNS,
    check_choice,
    expected_names,
    find_column,
    missing_column,
    pick_columns,
    refuse_rival_users,
)
from ppfm.tagging.readers.lists import refuse_tag_lists, split_tag_lists
from ppfm.tagging.writing import from_text


def read_tags(
    path: StrPath,
    friends: StrPath | None = None,
    columns: Mapping[str, str | None] | None = None,
    *,
    dayfirst: bool | None = None,
    split: str | None = None,
) -> Folksonomy:
    """Read assignments, one a row, from CSV, TSV or Parquet, or from a HetRec folder or zip.

    Columns are found by their usual names. `columns` names the others, as in `{"user": "owner"}`;
    `{"time": None}` ignores a role. `friends` is a table of pairs, and replaces a HetRec set's own.
    `dayfirst` says how to read 01/02/2024 when no other date in the file settles it.
    `split` parts the tags where a cell lists several; "" says that each cell is one tag.
    """
    if not isinstance(split, str | None):
        raise InputError(f"split must be a string such as ',' or 'space', not {split!r}.")
    chosen = check_choice(columns)
    hetrec = find_hetrec(_local(path, "path"))
    # Messages carry a file's name and not its folder, since they end up in shared notebooks.
    if hetrec:
        table, source = hetrec.assignments(), hetrec.main
    else:
        table, source = read_table(path, expected_names(TAG_COLUMNS, chosen)), Path(path).name
    frame = tidy_assignments(_assignments(table, chosen, split, source), source, dayfirst)
    if split:
        frame = split_tag_lists(frame, split)

    pairs = None
    if friends is not None:
        file = _local(friends, "friends")
        pairs = _friendships(read_table(file, expected_names(FRIEND_COLUMNS, {})), frame, file.name)
    elif hetrec and (name := hetrec.friends_file()):
        pairs = _friendships(hetrec.table(name), frame, name)
    return Folksonomy(frame, pairs)


def _local(path: StrPath, argument: str) -> Path:
    try:
        return Path(path).expanduser()
    except TypeError as error:
        raise InputError(
            f"{argument} must name a file, but is a {type(path).__name__}. "
            "For data in memory, use Folksonomy(frame, friends)."
        ) from error


def _assignments(
    table: pd.DataFrame, chosen: dict[str, str | None], split: str | None, source: str
) -> pd.DataFrame:
    picked = pick_columns(table, TAG_COLUMNS, chosen, source)
    if any(role in chosen and chosen[role] is None for role in PLACE):
        picked = {role: column for role, column in picked.items() if role not in PLACE}
    needed = LABELS + PLACE * any(role in picked for role in PLACE)
    if missing := [role for role in needed if role not in picked]:
        mend = f"Name it in the header row, or pass columns={{{missing[0]!r}: 'its name'}}"
        raise missing_column(table, f"{' or '.join(missing)} column", source, mend)
    if (
        "time" not in chosen
        and (time := _spread_time(table, picked.get("time"), source)) is not None
    ):
        picked["time"] = time
    _mention_unused(table, picked, chosen, source)
    if "user" not in chosen:
        refuse_rival_users(table, picked, source)
    refuse_tag_lists(picked, split, "tag" in chosen, source)

    frame = pd.DataFrame(picked | {role: _labels(picked[role], role) for role in LABELS})
    untagged = (frame["tag"] == "").to_numpy()
    if untagged.all():
        raise InputError(f"{source} has no assignments: no row below the header has a tag.")
    report_rows(frame, untagged, source, "no tag, and so no assignment")
    frame = frame[~untagged]
    _refuse_empty_cells(frame, ["user", "resource"], source)
    return frame


def _labels(cells: pd.Series, role: str) -> pd.Series:
    """Without what programs do to a label as they save it, which would make one person two."""
    if cells.index.name == "line":  # text, in which `write_tags` marks what looks like a formula
        cells = from_text(cells)
    # A column of numeric ids with a gap in it is saved as 12.0.
    if role != "tag" and cells.str.fullmatch(r"(?:\d+\.0)?").all():
        return cells.str.removesuffix(".0")
    accented = cells[cells.str.contains(r"[^\x00-\x7f]")].unique()
    composed = {old: new for old in accented if (new := unicodedata.normalize("NFC", old)) != old}
    # Where tags come in both forms, the form is the typist's, and an attacker can use it.
    mixed = role == "tag" and not all(unicodedata.is_normalized("NFD", tag) for tag in accented)
    if mixed or not composed:
        return cells
    changed = cells.isin(composed)
    return cells.mask(changed, cells[changed].map(composed))


def _spread_time(table: pd.DataFrame, time: pd.Series | None, source: str) -> pd.Series | None:
    """A time that is spread over several columns, joined, or None if it is not."""

    def column(*names: str) -> pd.Series | None:
        return find_column(table, list(names), source)

    if time is not None:
        date = column("date", "day")
        if name_key(time.name) == "time" and date is not None and _is_clock(time):
            return (date + " " + time).where(date != "", "")
        return None
    year, month, day = (column(part, f"date{part}") for part in ("year", "month", "day"))
    if year is None or month is None or day is None:
        return None
    hour, minute, second = (
        "00" if (part := column(name, f"date{name}")) is None else part.str.zfill(2)
        for name in ("hour", "minute", "second")
    )
    date = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
    return (date + " " + hour + ":" + minute + ":" + second).where(year != "", "")


def _is_clock(time: pd.Series) -> bool:
    """Whether the filled cells are mostly a time of day, without a date."""
    filled = time[time != ""]
    return filled.empty or filled.str.match(r"\d\d?:\d\d").mean() > 0.5


def _mention_unused(
    table: pd.DataFrame, picked: dict[str, pd.Series], chosen: dict[str, str | None], source: str
) -> None:
    """Otherwise an unusual name would switch off the attack's times or places unnoticed."""
    for role, hint in (("time", "time|date"), ("latitude", "latitude|lat$|coord")):
        names = [name for name in table if re.search(hint, name_key(name))]
        if names and role not in picked and role not in chosen:
            log.warning(
                f"{source}: the column {names[0]!r} was not read. If it is the {role}, pass "
                f"columns={{{role!r}: {names[0]!r}}}."
            )


def _refuse_empty_cells(frame: pd.DataFrame, roles: list[str], source: str) -> None:
    for role in roles:
        if (empty := (frame[role] == "").to_numpy()).any():
            place = locate(frame, int(empty.argmax()))
            raise InputError(f"{source}, {place}: the {role} is empty. Fill it, or delete the row.")


def _friendships(table: pd.DataFrame, assignments: pd.DataFrame, source: str) -> pd.DataFrame:
    picked = pick_columns(table, FRIEND_COLUMNS, {}, source)
    if missing := [role for role in FRIEND_COLUMNS if role not in picked]:
        mend = "Give it the header row user,friend"
        raise missing_column(table, f"{' or '.join(missing)} column", source, mend)
    pairs = pd.DataFrame({role: _labels(cells, role) for role, cells in picked.items()})
    alone = (pairs["friend"] == "").to_numpy()
    report_rows(pairs, alone, source, "no friend, and so no friendship")
    pairs = pairs[~alone]
    _refuse_empty_cells(pairs, ["user"], source)
    named = {*pairs["user"].unique(), *pairs["friend"].unique()}
    users = set(assignments["user"].unique())
    if named and named.isdisjoint(users):
        raise InputError(
            f"{source} names nobody who has tags: it has users such as {pairs['user'].iloc[0]!r}, "
            f"the tags such as {assignments['user'].iloc[0]!r}. Use the same ids in both files."
        )
    folded = {user.casefold() for user in users}
    unmatched = [name for name in named - users if name.casefold() in folded]
    what = "a name that matches a user's only in another letter case, and so is somebody else's"
    report_rows(pairs, pairs.isin(unmatched).any(axis=1).to_numpy(), source, what)
    return pairs
