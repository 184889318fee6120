"""The notebooks' data: real, generated or the reader's own. Each set's hash goes on the page."""

from ppfm import Baskets, Folksonomy, InputError, quest, read_baskets, read_tags
from ppfm import compendium as cp
from ppfm.baskets.rows import Rows
from ppfm.tagging.generator import generate_tags


def load_quest(name: str, **options: int) -> Baskets:
    """Generated baskets, with the `patterns` and `seed` of `ppfm.quest`."""
    baskets = quest(name, **options)
    assert isinstance(baskets.source, Rows)
    cp.generated(name, baskets.source.starts, baskets.source.codes)
    return baskets


def load_baskets(data: str, supports: dict[str, float]) -> dict[str, tuple[Baskets, float]]:
    """Each real file, with its minimum support, by its stem. Without `data` there are none."""
    return {
        file.split(".")[0]: (read_baskets(cp.data_file(data, f"baskets/{file}")), support)
        for file, support in supports.items()
        if data
    }


def load_own(tags: str, friends: str) -> dict[str, Folksonomy]:
    """The reader's own site under its file's name, if one is given."""
    if friends and not tags:
        raise InputError("friends= needs the tag file that it belongs to. Give tags= too.")
    files = [cp.own_file(file) for file in (tags, friends) if file]
    return {files[0].name: read_tags(files[0], files[1] if friends else None)} if tags else {}


def load_real(data: str, files: dict[str, list[str]]) -> dict[str, Folksonomy]:
    """Each site from its files, of tags and perhaps of friends, in the folder `data`."""
    paths = {site: [cp.data_file(data, f"tagging/{n}") for n in files[site]] for site in files}
    return {f"real {site}": read_tags(p[0], p[1] if p[1:] else None) for site, p in paths.items()}


def load_generated(users: dict[str, int | None], seed: int) -> dict[str, Folksonomy]:
    """Each preset with its number of `users`."""
    sites = {}
    for preset, size in users.items():
        tags = sites[f"generated {preset.title()}"] = generate_tags(preset, size, seed)
        cp.generated(preset, tags.to_pandas(), tags.friends)
    return sites
