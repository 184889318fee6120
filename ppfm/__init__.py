"""Private frequent-itemset mining, and re-identification in social tagging."""

import ast
from importlib import import_module
from pathlib import Path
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

# Each import above happens on first use, so that `import ppfm` does not wait for numba or pandas.
_HOMES = {
    node.names[0].name: str(node.module)
    for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
    if isinstance(node, ast.ImportFrom) and node.names[0].asname
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ppfm' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
