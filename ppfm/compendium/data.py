"""The real data that the pages read, and `ppfm data`, which lays it out."""

import gzip
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import pandas as pd

import ppfm
from ppfm.errors import InputError
from ppfm.files import read_bytes, write_bytes

# A path in the data folder → the SHA-256 of the copy behind the published run.
CHECKSUMS = {
    "baskets/retail.dat": "d967431ba522e32f0fbb243f2ee113ecd4cb374cb0234c1b0858dae1d499a055",
    "baskets/chess.dat": "a12ea887df58a396709430af5bf0a9a32d1f6eba8e7c13dd41f28b98572c5db2",
    "baskets/mushroom.dat": "6cf94bc482712c3936f0b40c921381ab2b776c3d9941880fecac4d83ca5cbeb5",
    "baskets/T10I4D100K.dat": "464d7b87aa7fdc0dc432ddad0493515569b2968b0f229ce39399c454a8c62e0c",
    "baskets/groceries.csv": "ff1be892fd6b9b57d1a7bc50de067798963dda607619645988b21789bf23ae3b",
    "baskets/bms1.txt": "2f71b48db618d7a78182d6db8bfcf706a10c46c7f5cf0202f6e0303a2a65dd14",
    "baskets/online_retail.csv.gz": (
        "98d00fe61566d867c4aa8c4b7fc718eb6a3d0c04983175809b8cbcd215c2d2e8"
    ),
    "tagging/delicious.csv.gz": "a335a33bf94f7e85bd30f4163dc978b29b7b1ed734ca8da75b303b1fd45a5694",
    "tagging/delicious-friends.csv": (
        "f25727758546a208dcb271031c6fd5487bd3e5eae9217dcb2881bd314649d586"
    ),
    "tagging/flickr.csv.gz": "75b87274f4fd75e0fa89d228517333f6ec6e2cfa662680f1cdd53c3a74adb030",
    "tagging/lastfm": "d285fb1c8f29b92f1ba2c39f0ccac7d5c059b352966a78c66e422feaeb1954c4",
}
# Those copies that a download from the publisher would not match, and how they fall short.
REDUCED = {
    "baskets/bms1.txt": "BMS-WebView-1 lacks one of its 59,602 baskets",
    "tagging/delicious.csv.gz": "Delicious has 80% of its posts, only the tags used 15 times or "
    "more, and no times or URLs",
    "tagging/flickr.csv.gz": "Flickr lacks 3 of Div400's 396 landmarks",
}

# The publisher's name for a file → its path in the data folder.
COPIES = {Path(path).name: path for path in CHECKSUMS if path.startswith("baskets/")}
COPIES["BMS1_itemset_mining.txt"] = COPIES.pop("bms1.txt")
ONLINE_RETAIL = COPIES.pop("online_retail.csv.gz")
DELICIOUS, LASTFM, FLICKR = "hetrec2011-delicious-2k.zip", "hetrec2011-lastfm-2k.zip", "div"
RETAIL_DAYS = "by-day"
LASTFM_FILES = ["artists.dat", "tags.dat", "user_friends.dat", "user_taggedartists-timestamps.dat"]
LASTFM_FILES += ["readme.txt"]  # its terms of use


def checksum(path: Path) -> str:
    """The SHA-256 of a file, or of a folder's files end to end in the order of their names."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            digest.update(file.read_bytes())
    return digest.hexdigest()


def reductions(hashes: dict[str, str]) -> list[str]:
    """What is wanting in the data with these hashes, where it is one of our reduced copies."""
    return [lack for name, lack in REDUCED.items() if hashes.get(name) == CHECKSUMS[name]]


def named_in(code: str) -> list[str]:
    """The files whose names a notebook's code spells out in a string."""
    return [path for path in CHECKSUMS if re.search(rf'["/]{re.escape(Path(path).name)}[" ]', code)]


def require(folder: Path, names: list[str]) -> None:
    if missing := [name for name in dict.fromkeys(names) if not (folder / name).exists()]:
        raise InputError(
            f"{folder} lacks {', '.join(missing)}. `ppfm data` lays out the folder from the "
            "downloads that docs/reproducing.md lists."
        )


def lay_out(downloads: Path, folder: Path) -> dict[str, str]:
    """Fill `folder` from whichever downloads are there. Returns the state of each of its files.

    Nothing is written unless every download can be read, and no file is replaced.
    """
    if not downloads.is_dir():
        raise InputError(f"{downloads} is not a folder. Name the one that holds the downloads.")
    names = [*COPIES, DELICIOUS, LASTFM, FLICKR, RETAIL_DAYS]
    found = {name: downloads / name for name in names if (downloads / name).exists()}
    if not found:
        raise InputError(f"{downloads} holds none of {', '.join(names)}. See docs/reproducing.md.")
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
            write_bytes(file, content)
    return {path: _state(folder, path) for path in CHECKSUMS}


def _state(folder: Path, path: str) -> str:
    if not (folder / path).exists():
        return "missing"
    if checksum(folder / path) == CHECKSUMS[path]:
        return "as in the published run"
    if path in REDUCED:
        return "ready; the published run read a reduced copy"
    return "ready, but its checksum is not the published run's"


def _convert(name: str, download: Path) -> dict[str, bytes | pd.DataFrame]:
    if name == DELICIOUS:
        tags = ppfm.read_tags(download)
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
    if name == RETAIL_DAYS:
        if not (days := sorted(download.glob("2*.csv"))):
            raise InputError(f"{download} has no daily files, such as 2010-12-01.csv.")
        return {ONLINE_RETAIL: pd.concat(pd.read_csv(d, dtype=str, na_filter=False) for d in days)}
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
        raise InputError(f"{folder} has no XML file of tagged photos. See docs/reproducing.md.")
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
