"""Private frequent-itemset mining, and re-identification in social tagging."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so `import ppfm` does not wait for numba or pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
