"""The HetRec 2011 sets (Delicious, Last.fm, MovieLens) as published: a folder or a zip.

Cantador, Brusilovsky and Kuflik, RecSys 2011.
"""

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ppfm.errors import InputError
from ppfm.files import open_bytes
from ppfm.tables import Options, locate, open_table

_KINDS = ("bookmarks", "artists", "movies")
_ASSIGNMENTS = [f"user_tagged{kind}{end}.dat" for end in ("-timestamps", "") for kind in _KINDS]
_FRIENDS = ("user_friends.dat", "user_contacts-timestamps.dat", "user_contacts.dat")


@dataclass(frozen=True)
class HetRec:
    """One set. `files` maps a lower-case name to its path, on disk or in a zip."""

    files: dict[str, Any]
    main: Any  # the table of assignments

    @property
    def friends(self) -> Any:
        return next((self.files[name] for name in _FRIENDS if name in self.files), None)

    def spelt_out(self, assignments: pd.DataFrame) -> pd.DataFrame:
        """With texts in place of the tags' ids, and URLs in place of the resources'."""
        if "tags.dat" not in self.files:
            raise InputError(f"{self.main.parent} lacks tags.dat, the texts of its tags.")
        ids, resources = assignments["tag"], assignments["resource"]
        texts = ids.map(self._look_up("tags.dat", "(tag )?value"))
        if (unknown := (texts.isna() & (ids != "")).to_numpy()).any():
            at = int(unknown.argmax())
            raise InputError(
                f"{self.main}, {locate(ids, at)}: tags.dat has no tag {ids.iloc[at]!r}. Take both "
                "files from the same archive."
            )
        catalogue = re.sub("user_tagged|-timestamps", "", self.main.name.lower())
        if catalogue in self.files and catalogue != "movies.dat":
            # Last.fm tags artists that its catalogue lacks. They keep their ids.
            urls = self._look_up(catalogue, "url")
            resources = resources.map(urls[urls != ""]).fillna(resources)
        return assignments.assign(tag=texts.fillna(""), resource=resources)

    def _look_up(self, name: str, heading: str) -> pd.Series:
        file, options = self.files[name], Options(separator="tab", header_rows=1)
        with open_bytes(file) as stream:
            table = open_table(stream, str(file), options)
            table.start_at(1)
            if not (found := table.named(heading)):
                raise table.refusal("a column is missing. Use the file as HetRec published it")
            pairs = table.strings([0, found[0]]).drop_duplicates(0)
        return pairs[found[0]].set_axis(pairs[0])


def find_hetrec(path: Path) -> HetRec | None:
    """The set that `path` holds or is the main file of, or None if it is an ordinary table."""
    if path.name.lower() in _ASSIGNMENTS and path.is_file():
        return HetRec(_files(path.parent), path)
    root: Any = path if path.is_dir() else None
    if path.suffix.lower() == ".zip":
        with suppress(OSError, zipfile.BadZipFile):  # reading it as a table will say what is wrong
            root = zipfile.Path(path)
    if root is None:
        return None
    folders = [root, *(each for each in root.iterdir() if each.is_dir())]  # unpacking adds a level
    sets = [files for files in map(_files, folders) if files.keys() & _ASSIGNMENTS]
    found = [
        HetRec(files, next(files[name] for name in _ASSIGNMENTS if name in files)) for files in sets
    ]
    if len(found) > 1:
        names = ", ".join(sorted(each.main.parent.name for each in found))
        raise InputError(f"{path} holds several HetRec sets: {names}. Name one.")
    if not found and path.is_dir():
        raise InputError(
            f"{path} is a folder, but not a HetRec 2011 set: it has no user_tagged….dat file. "
            "Name the table of assignments itself."
        )
    return found[0] if found else None


def _files(folder: Any) -> dict[str, Any]:
    return {file.name.lower(): file for file in folder.iterdir()}
