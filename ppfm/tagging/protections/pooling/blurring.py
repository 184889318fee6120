"""Tokens for rare resources, coarse times and coarse places."""

import numpy as np
import pandas as pd

from ppfm.tagging.attacks.profiles import administrative_centres, nearest_centres
from ppfm.tagging.folksonomy import PLACE
from ppfm.tagging.protections.pooling.coded import Coded, one_of_each

TIMES = {"month": "M", "year": "Y", "none": None}
PLACES = ("centre", "none")


def with_tokens(
    names: pd.Series, rows: Coded, k: int, random: np.random.Generator
) -> tuple[pd.Series, str]:
    """`names`, with a token for each resource that fewer than k people use, and a note.

    Tokens are a random numbering. Unlike a hash, it can't be tested against a list of URLs.
    """
    people = np.bincount(rows.resource[one_of_each(rows.post)])
    rare = np.flatnonzero((people > 0) & (people < k))
    note = (
        f"{len(rare):,} of {np.count_nonzero(people):,} resources have fewer than {k} people, and "
        "are named by random tokens."
    )
    if not len(rare):
        return names, note
    hidden = people[rows.resource] < k
    shown = names[~hidden].drop_duplicates().astype(str)
    prefix = "token"
    while shown.str.startswith(prefix).any():
        prefix += "-"
    numbers = np.zeros(len(people), np.int64)
    numbers[rare] = random.permutation(len(rare))
    tokens = (prefix + pd.Series(np.arange(len(rare))).astype(str)).take(numbers[rows.resource])
    if not pd.api.types.is_string_dtype(names):
        names = names.astype(object)
    return names.mask(hidden, tokens.set_axis(names.index)), note


def coarsened(frame: pd.DataFrame, times: str, places: str) -> tuple[pd.DataFrame, list[str]]:
    notes = []
    if "time" in frame:
        if unit := TIMES[times]:
            exact = frame["time"].to_numpy()
            cut = exact.astype(f"datetime64[{unit}]").astype(exact.dtype)
            cut[cut == np.datetime64(0, "s")] = np.datetime64("NaT")  # readers take 0 for missing
            frame = frame.assign(time=cut)
        else:
            frame = frame.drop(columns="time")
        notes.append(f"Times are cut to the {times}." if unit else "Times are withheld.")
    if "latitude" in frame:
        if places == "none":
            frame = frame.drop(columns=PLACE)
            notes.append("Places are withheld.")
        else:
            nearest = nearest_centres(*(frame[column].to_numpy() for column in PLACE))
            centres = administrative_centres()
            frame = frame.assign(**{c: np.append(centres[c], np.nan)[nearest] for c in PLACE})
            notes.append("Places are moved to the nearest administrative centre.")
    return frame, notes
