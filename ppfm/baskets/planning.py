"""Choosing p and q: what each setting gives in privacy, and costs in error."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.planner import samples
from ppfm.baskets.planner.forecast import Forecast
from ppfm.baskets.planner.plans import LONG, Plan
from ppfm.baskets.privacy import found_again, mask_privacy
from ppfm.baskets.releasing import take
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError, Seed, random_source, share, whole_number

Numbers = float | Sequence[float] | None

MAX_ITEMS = 1_000_000
_EPSILONS = (1, 1.5, 2, 3, 4, 6)
_QS = (0.97, 0.99, 0.998)  # at p = 0.5; the first is the BEMASK paper's
_CROWD = 100_000  # baskets in the sample, unless the threshold needs more
_COUNT_AT_THRESHOLD, _LARGEST_SAMPLE = 200, 1_000_000
_TARGETS = 600


def plan(
    baskets: Any = None,
    min_support: float = 0.01,
    *,
    n_baskets: int | None = None,
    n_items: int | None = None,
    mean_size: float | None = None,
    p: Numbers = None,
    q: Numbers = None,
    item_epsilon: Numbers = None,
    max_error: float = 0.1,
    max_size: int | None = None,
    seed: Seed = 0,
) -> Plan:
    """Forecast privacy and the error of `mine`, for each setting, on data like the plain `baskets`.

    Without baskets, give `n_baskets`, `n_items` and `mean_size`. With them, `n_baskets` plans for
    another number of such baskets. `p` and `q`, or `item_epsilon`, may each be a list.
    """
    share(min_support, "The minimum support", zero=False)
    if not _is_number(max_error) or not 0 < max_error < 1:
        raise InputError(
            f"The wanted error is {max_error!r}. Give a share between 0 and 1, such as 0.1 for 10%."
        )
    settings, random = _settings(p, q, item_epsilon), random_source(seed)
    if n_baskets is not None:
        whole_number(n_baskets, "The number of baskets")
    size = int(np.clip(_COUNT_AT_THRESHOLD / min_support, _CROWD, _LARGEST_SAMPLE))
    if baskets is None:
        plain = _made_up(n_baskets, n_items, mean_size, size, random)
    elif n_items is not None or mean_size is not None:
        raise InputError("The baskets have their own catalogue and mean size. Leave those out.")
    elif (baskets := Baskets(baskets)).distortion:
        raise InputError(
            "These baskets are already distorted. Plan on plain ones, or give only their number, "
            "the catalogue's size and the mean size."
        )
    else:
        plain = samples.sample(baskets, size, random)
    count = n_baskets or len(baskets)

    forecast = Forecast(plain, min_support, max_size, random)
    if not forecast.true:
        raise InputError(
            f"No item reaches the minimum support of {min_support:g}, so there is no error to "
            f"forecast. The commonest has {plain.counts().max(initial=0) / len(plain):.3g}."
        )
    crowd = take(samples.rows_of(plain), random.permutation(len(plain))[: min(count, _CROWD)])
    rows = [
        {"p": noise.p, "q": noise.q, "item_epsilon": noise.epsilon}
        | privacy
        | {
            "lowest_support": noise.standard_error(count),
            "error": forecast.error(noise, count),
            "baskets_needed": _rounded_up(forecast.baskets_for(noise, max_error)),
        }
        for noise, privacy in zip(settings, _privacy(crowd, settings, random), strict=True)
    ]
    return Plan(
        pd.DataFrame(rows, dtype=float),
        count,
        crowd.length,
        min_support,
        max_error,
        len(forecast.true),
        is_made_up=baskets is None,
    )


def _settings(p: Numbers, q: Numbers, item_epsilon: Numbers) -> list[Distortion]:
    ps, qs, epsilons = (_several(each) for each in (p, q, item_epsilon))
    if bool(ps) != bool(qs):
        raise InputError("Give both p and q, or neither.")
    chosen = [Distortion(p=each, q=other) for each in ps for other in qs]
    chosen += [Distortion.choose(item_epsilon=each) for each in epsilons]
    if not chosen:
        chosen = _settings(0.5, _QS, _EPSILONS)
    return sorted(dict.fromkeys(chosen), key=lambda noise: noise.epsilon)


def _several(values: Any) -> list[float]:
    return [] if values is None else np.ravel(np.array(values, object)).tolist()


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _made_up(
    count: int | None, width: Any, mean_size: Any, size: int, random: np.random.Generator
) -> Baskets:
    if count is None or width is None or mean_size is None:
        raise InputError(
            "Give plain baskets, or all three of their number, the catalogue's size and the mean "
            "basket size (n_baskets, n_items and mean_size)."
        )
    if whole_number(width, "The catalogue's size", least=2) > MAX_ITEMS:
        raise InputError(f"The catalogue's size is past the limit of {MAX_ITEMS:,}. Give fewer.")
    if not _is_number(mean_size) or not 0 < mean_size <= width / 2:
        raise InputError(
            f"The mean basket size is {mean_size!r}. Give a number above 0, and at most half of "
            f"the catalogue's {width:,} items."
        )
    return samples.typical(size, width, mean_size, random)


def _privacy(
    crowd: Rows, settings: list[Distortion], random: np.random.Generator
) -> list[dict[str, float]]:
    anyone = random.permutation(crowd.length)[:_TARGETS]
    long = random.permutation(np.flatnonzero(np.diff(crowd.starts) >= LONG))[: _TARGETS // 2]
    supports = crowd.counts() / crowd.length
    varies = 0 < supports.sum() < len(supports)
    rows = []
    for noise in settings:
        hits = found_again(crowd, np.append(anyone, long), noise, random)
        rows.append(
            {
                "mask_privacy": mask_privacy(supports, p=noise.p, q=noise.q) / 100 if varies else 0,
                "found_again": hits[: len(anyone)].mean(),
                "found_again_long": hits[len(anyone) :].mean() if len(long) else math.nan,
            }
        )
    return rows


def _rounded_up(count: float) -> float:
    """To two digits, which is all that a forecast has.

    >>> _rounded_up(123_456.7), _rounded_up(3.2)
    (130000, 4)
    """
    if math.isnan(count):
        return count
    step = 10 ** max(int(math.log10(count)) - 1, 0)
    return math.ceil(count / step) * step
