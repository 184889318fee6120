"""Writing a folksonomy, so that strangers' tags stay text in a spreadsheet and read back whole."""

import pandas as pd

from ppfm.files import StrPath, atomic, check_output
from ppfm.tagging.folksonomy import LABELS, Folksonomy

ENDINGS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".parquet")

# Where a spreadsheet may start a cell, in any locale, and what would make that cell a formula.
_CELL, _FORMULA = r"(^|[;\t\r\n])", r"""(['" ]*[-=+@])"""


def as_text(labels: pd.Series) -> pd.Series:
    """An apostrophe before whatever a spreadsheet would run. `from_text` takes it off again.

    >>> as_text(pd.Series(["=1+1", "'=1", "c++", "'80s"])).tolist()
    ["'=1+1", "''=1", 'c++', "'80s"]
    """
    return labels.str.replace(_CELL + _FORMULA, r"\1'\2", regex=True)


def from_text(labels: pd.Series) -> pd.Series:
    marked = labels.str.contains("'", regex=False)
    if not marked.any():
        return labels
    return labels.mask(
        marked, labels[marked].str.replace(f"{_CELL}'{_FORMULA}", r"\1\2", regex=True)
    )


def write_tags(tags: Folksonomy, path: StrPath) -> None:
    """Write the assignments, without friendships, in the format that the name's ending says."""
    ending, frame = check_output(path, ENDINGS), tags.to_pandas()
    frame[LABELS] = frame[LABELS].astype(str)
    with atomic(path) as scratch:
        if ending == ".parquet":
            frame.to_parquet(scratch, index=False)
            return
        # Python before 3.13 quotes a carriage return only if lines end in one.
        returns = any(frame[label].str.contains("\r", regex=False).any() for label in LABELS)
        frame.assign(**{label: as_text(frame[label]) for label in LABELS}).to_csv(
            scratch,
            sep="\t" if ending.startswith(".tsv") else ",",
            index=False,
            lineterminator="\r\n" if returns else "\n",
            compression="gzip" if ending.endswith(".gz") else None,
        )
