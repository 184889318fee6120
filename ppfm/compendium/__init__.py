"""Runs the notebooks and renders them. The names here are what a notebook calls."""

from ppfm.compendium.ledger import EXTENSION
from ppfm.compendium.notebook import (
    claim,
    data_file,
    figure,
    finding,
    generated,
    own_file,
    record,
    start,
    sweep,
    table,
)

__all__ = [
    "EXTENSION",
    "claim",
    "data_file",
    "figure",
    "finding",
    "generated",
    "own_file",
    "record",
    "start",
    "sweep",
    "table",
]
