"""The HetRec 2011 sets (Delicious, Last.fm, MovieLens) as published: a folder or a zip.

Cantador, Brusilovsky and Kuflik, RecSys 2011.
"""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from ppfm.errors import InputError
from ppfm.files import read_bytes
from ppfm.tables import locate, parse_table
from ppfm.tagging.readers.columns import find_column, missing_column

# The table of assignments → the table that gives its resources' URLs.
_CATALOGUES = {
    "user_taggedbookmarks": "bookmarks.dat",
    "user_taggedartists": "artists.dat",
    "user_taggedmovies": None,
}
_ASSIGNMENTS = [stem + end for end in ("-timestamps.dat", ".dat") for stem in _CATALOGUES]
_FRIENDS = ["user_friends.dat", "user_contacts-timestamps.dat", "user_contacts.dat"]


@dataclass(frozen=True)
class HetRec:
    """One set. `members` maps a file's lower-case name to its path in the folder or zip."""

    root: Path
    members: dict[str, str]
    main: str

    def source(self, name: str) -> str:
        return str(self.root / self.members[name])

    def assignments(self) -> pd.DataFrame:
        """The table of assignments, with the columns `tag` and, if there are URLs, `url` added."""
        table = self.table(self.main)
        if "tags.dat" not in self.members:
            raise InputError(f"{self.root} lacks tags.dat, the texts of its tags. Put it back.")
        ids = self._column(table, self.main, "tagID")
        texts = ids.map(self._look_up("tags.dat", ("tagID", "id"), ("tagValue", "value")))
        if (unknown := (texts.isna() & (ids != "")).to_numpy()).any():
            at = int(unknown.argmax())
            raise InputError(
                f"{self.source(self.main)}, {locate(table, at)}: tags.dat has no tag "
                f"{ids.iloc[at]!r}. Take both files from the same archive."
            )
        table = table.assign(tag=texts.fillna(""))
        catalogue = _CATALOGUES[self.main.removesuffix(".dat").removesuffix("-timestamps")]
        if catalogue in self.members:
            ids = self._column(table, self.main, "bookmarkID", "artistID")
            urls = self._look_up(catalogue, ("id",), ("url",))
            # Last.fm tags artists that its catalogue lacks. They keep their ids.
            table = table.assign(url=ids.map(urls[urls != ""]).fillna(ids))
        return table

    def friends_file(self) -> str | None:
        return next((name for name in _FRIENDS if name in self.members), None)

    def table(self, name: str) -> pd.DataFrame:
        source = self.source(name)
        if self.root.is_dir():
            content = read_bytes(source)
        else:
            try:
                with zipfile.ZipFile(self.root) as archive:
                    content = archive.read(self.members[name])
            except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
                raise InputError(f"Cannot read {source}: {error}. Fetch it again.") from error
        # As published, titles hold stray quotation marks, and nothing is quoted.
        return parse_table(content, source, quoted=b'"' in content[:8])

    def _column(self, table: pd.DataFrame, name: str, *names: str) -> pd.Series:
        column = find_column(table, list(names), self.source(name))
        if column is None:
            mend = "Use the file as HetRec published it"
            raise missing_column(table, f"column {' or '.join(names)}", self.source(name), mend)
        return column

    def _look_up(self, name: str, keys: tuple[str, ...], values: tuple[str, ...]) -> pd.Series:
        table = self.table(name)
        found = self._column(table, name, *values).set_axis(self._column(table, name, *keys))
        return found[~found.index.duplicated()]


def find_hetrec(path: Path) -> HetRec | None:
    """The set that `path` holds or is the main file of, or None if it is an ordinary table."""
    if path.name.lower() in _ASSIGNMENTS and path.is_file():
        members = {file.name.lower(): file.name for file in path.parent.glob("*")}
        return HetRec(path.parent, members, path.name.lower())
    files = [PurePosixPath(name) for name in _listing(path)]
    mains = [file for name in _ASSIGNMENTS for file in files if file.name.lower() == name]
    if len(folders := sorted({str(main.parent) for main in mains})) > 1:
        raise InputError(f"{path} holds several HetRec sets: {', '.join(folders)}. Name one.")
    if mains:
        members = {file.name.lower(): str(file) for file in files if file.parent == mains[0].parent}
        return HetRec(path, members, mains[0].name.lower())
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, but not a HetRec 2011 set: it has no user_tagged….dat file. "
            "Name the table of assignments itself."
        )
    return None


def _listing(path: Path) -> list[str]:
    if path.is_dir():  # unpacking often adds one level
        return [file.relative_to(path).as_posix() for file in (*path.glob("*"), *path.glob("*/*"))]
    if path.suffix.lower() != ".zip":
        return []
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except (OSError, zipfile.BadZipFile):  # reading it as a table will say what is wrong
        return []
