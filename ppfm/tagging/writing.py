"""Writing a folksonomy, so that strangers' tags stay text in a spreadsheet and read back whole."""

from ppfm.files import StrPath, atomic, check_output, guard_formulas
from ppfm.tagging.folksonomy import LABELS, Folksonomy

ENDINGS = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".parquet")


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
        for label in LABELS:
            codes, distinct = frame[label].factorize()
            frame[label] = distinct.map(guard_formulas)[codes]
        frame.to_csv(
            scratch,
            sep="\t" if ending.startswith(".tsv") else ",",
            index=False,
            lineterminator="\r\n" if returns else "\n",
            compression="gzip" if ending.endswith(".gz") else None,
        )
