"""`ppfm data`: the publishers' downloads, laid out as the folder that the notebooks read."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import pandas as pd

from ppfm.compendium import datasets
from ppfm.errors import InputError
from ppfm.files import atomic, make_folder, read_bytes
from ppfm.tagging.reading import read_tags

# The publisher's name for a file → its path in the data folder.
COPIES = {Path(path).name: path for path in datasets.CHECKSUMS if path.startswith("baskets/")}
COPIES["BMS1_itemset_mining.txt"] = COPIES.pop("bms1.txt")
DELICIOUS, LASTFM, FLICKR = "hetrec2011-delicious-2k.zip", "hetrec2011-lastfm-2k.zip", "div"
LASTFM_FILES = [
    "artists.dat",
    "readme.txt",
    "tags.dat",
    "user_friends.dat",
    "user_taggedartists-timestamps.dat",
]


def lay_out(downloads: Path, folder: Path) -> dict[str, str]:
    """Fill `folder` from whichever downloads are there. Returns the state of each of its files.

    Nothing is written unless every download can be read, and no file is replaced.
    """
    if not downloads.is_dir():
        raise InputError(f"{downloads} is not a folder. Name the one that holds the downloads.")
    names = [*COPIES, DELICIOUS, LASTFM, FLICKR]
    found = {name: downloads / name for name in names if (downloads / name).exists()}
    if not found:
        raise InputError(f"{downloads} holds none of {', '.join(names)}. See docs/data.md.")
    files = {
        folder / path: content if isinstance(content, bytes) else _csv(content, path)
        for name, download in found.items()
        for path, content in _convert(name, download).items()
    }
    if taken := [f for f, content in files.items() if f.exists() and f.read_bytes() != content]:
        raise InputError(
            f"{taken[0]} exists, and differs from the download. Move it away, or name another "
            "folder."
        )
    for file, content in files.items():
        if not file.exists():
            make_folder(file.parent)
            with atomic(file) as scratch:
                scratch.write_bytes(content)
    return {path: _state(folder, path) for path in datasets.CHECKSUMS}


def _state(folder: Path, path: str) -> str:
    if not (folder / path).exists():
        return "missing"
    if datasets.checksum(folder / path) == datasets.CHECKSUMS[path]:
        return "as in the published run"
    if path in datasets.REDUCED:
        return "ready; the published run read a reduced copy"
    return "ready, but its checksum is not the published run's"


def _convert(name: str, download: Path) -> dict[str, bytes | pd.DataFrame]:
    if name == DELICIOUS:
        tags = read_tags(download)
        if tags.friends is None:
            raise InputError(f"{download} has no user_contacts.dat. Fetch it again.")
        return {
            "tagging/delicious.csv.gz": tags.to_pandas(),
            "tagging/delicious-friends.csv": tags.friends,
        }
    if name == LASTFM:
        members = dict(_members(download, ".dat", ".txt"))
        if missing := [file for file in LASTFM_FILES if file not in members]:
            raise InputError(f"{download} lacks {', '.join(missing)}. Fetch it again.")
        return {f"tagging/lastfm/{file}": members[file] for file in LASTFM_FILES}
    if name == FLICKR:
        return {"tagging/flickr.csv.gz": _flickr(download)}
    return {COPIES[name]: read_bytes(download)}


def _csv(frame: pd.DataFrame, path: str) -> bytes:
    text = frame.to_csv(index=False, lineterminator="\n").encode()
    # Undated, so that its checksum repeats.
    return gzip.compress(text, mtime=0) if path.endswith(".gz") else text


def _members(path: Path, *endings: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file in a zip that has one of the endings."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in sorted(map(PurePosixPath, archive.namelist())):
                if member.suffix in endings and not member.name.startswith("."):
                    yield member.name, archive.read(str(member))
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. Fetch it again.") from error


def _flickr(folder: Path) -> pd.DataFrame:
    """A row for each tag of each photo, with users and photos renumbered and places rounded."""
    files = [(file.name, read_bytes(file)) for file in sorted(folder.rglob("[!.]*.xml"))]
    files += [each for file in sorted(folder.rglob("xml.zip")) for each in _members(file, ".xml")]
    photos = [photo for name, content in files for photo in _photos(name, content, folder)]
    if not photos:
        raise InputError(f"{folder} has no XML file of tagged photos. See docs/data.md.")
    found = pd.DataFrame(photos).drop_duplicates("id", ignore_index=True)
    place = found[["latitude", "longitude"]].apply(pd.to_numeric, errors="coerce")
    rows = pd.DataFrame(
        {
            "user": [f"u{code}" for code in found["user"].factorize()[0]],
            "resource": found["landmark"] + "/" + found.index.astype(str),
            "tag": found["tags"].str.split(),
            "time": found["date_taken"],
        }
    )
    # Flickr gives 0, 0 for a photo with no place.
    return rows.join(place[(place != 0).any(axis=1)].round(3)).explode("tag")


def _photos(name: str, content: bytes, folder: Path) -> Iterator[dict[str, str]]:
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{name} in {folder} is not XML: {error}. Fetch it again.") from error
    landmark = re.sub(r"[\W_]+", "-", Path(name).stem.lower()).strip("-")
    for photo in root.findall("photo"):
        user = photo.get("username") or photo.get("userid")
        if user and photo.get("id") and photo.get("tags", "").strip():
            fields = ["id", "tags", "date_taken", "latitude", "longitude"]
            yield {"user": user, "landmark": landmark} | {f: photo.get(f, "") for f in fields}
