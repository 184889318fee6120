"""What is known of baskets besides their items: their noise, their file and their customers."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ppfm.baskets.distortion import Distortion, ItemGuarantee
from ppfm.errors import InputError


@dataclass(frozen=True)
class Origin:
    """How baskets came to be."""

    distortion: Distortion | None = None
    seeded: bool = False
    file: Path | None = None  # remembered so that nothing is ever saved over it
    floor: int = 0  # items with fewer buyers may have been withheld, so mining cannot go lower
    withheld: int | None = None  # how many items were; for the operator, and never stored
    # Who bought each basket, as int32 codes from 0, or -1 for nobody known. No release holds them.
    customers: np.ndarray | None = field(default=None, compare=False, repr=False)
    renamed: bool = False  # whether `label=` chose the items' names, which the data then decides

    def __getstate__(self) -> dict[str, Any]:
        """A pickled release knows nothing of the plain baskets."""
        secrets = ["file", "withheld", "customers"] if self.distortion else []
        return vars(self) | dict.fromkeys(secrets)

    @property
    def guarantee(self) -> ItemGuarantee | None:
        return ItemGuarantee.of(self.distortion, self.floor) if self.distortion else None

    def declared(self, distortion: Distortion | None, is_known: bool = False) -> "Origin":
        """With the distortion that the user declares, which cannot replace a known one."""
        if distortion is None:
            return self
        if not isinstance(distortion, Distortion):
            raise InputError(f"distortion is {distortion!r}. Give a ppfm.Distortion(p=..., q=...).")
        if (is_known or self.distortion) and distortion != self.distortion:
            raise InputError(
                f"These baskets carry {self.distortion or 'no distortion'}, not {distortion}. "
                "Leave distortion= out."
            )
        return replace(self, distortion=distortion)
