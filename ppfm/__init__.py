"""Private frequent-itemset mining, and re-identification in social tagging."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ppfm.baskets.baskets import Baskets as Baskets
    from ppfm.baskets.baskets import read_baskets as read_baskets
    from ppfm.baskets.distortion import Distortion as Distortion
    from ppfm.baskets.export import save as save
    from ppfm.baskets.mining import mine as mine
    from ppfm.baskets.planning import plan as plan
    from ppfm.baskets.publishing import publish as publish
    from ppfm.baskets.quest import quest as quest
    from ppfm.baskets.releasing import distort as distort
    from ppfm.baskets.responses import distort_basket as distort_basket
    from ppfm.errors import InputError as InputError
    from ppfm.tagging.audit import audit as audit
    from ppfm.tagging.folkrank import folkrank as folkrank
    from ppfm.tagging.folksonomy import Folksonomy as Folksonomy
    from ppfm.tagging.linking import link as link
    from ppfm.tagging.protecting import protect as protect
    from ppfm.tagging.reading import read_tags as read_tags

__version__ = "0.2.0"

# Names load on first use, so that `import ppfm` does not pay for numba or pandas.
_HOMES = {
    "Baskets": "baskets.baskets",
    "Distortion": "baskets.distortion",
    "Folksonomy": "tagging.folksonomy",
    "InputError": "errors",
    "audit": "tagging.audit",
    "distort": "baskets.releasing",
    "distort_basket": "baskets.responses",
    "folkrank": "tagging.folkrank",
    "link": "tagging.linking",
    "mine": "baskets.mining",
    "plan": "baskets.planning",
    "protect": "tagging.protecting",
    "publish": "baskets.publishing",
    "quest": "baskets.quest",
    "read_baskets": "baskets.baskets",
    "save": "baskets.export",
    "read_tags": "tagging.reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ppfm' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"ppfm.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
