"""`ppfm.protect`: a version of a folksonomy that can be published in its place."""

from inspect import signature
from typing import Any

from ppfm.errors import InputError, Seed, one_of, random_source
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protections.base import Protection, Release, publish
from ppfm.tagging.protections.ctupps import CTUPPS
from ppfm.tagging.protections.pooling import Pooling
from ppfm.tagging.protections.rivals import PriTop, Suppression

METHODS: dict[str, type[Protection]] = {
    "pool": Pooling,
    "ctupps": CTUPPS,
    "suppression": Suppression,
    "pritop": PriTop,
}


def protect(
    tags: Folksonomy, method: str | Protection = "pool", seed: Seed = None, **settings: Any
) -> Release:
    """Protect `tags` by pooling (`k=`), "ctupps" (`alpha=`), "suppression" (`sigma=`) or "pritop"
    (`epsilon=`). Only pooling guarantees anything; docs/releasing-tags.md says what.

    Whatever the method, users are renamed at random and rows shuffled. Randomness comes from the
    operating system. A `seed` is for experiments: whoever guesses it can undo the shuffle.
    """
    require_tags(tags, "tags")
    random = random_source(seed)
    if not isinstance(method, Protection):
        name, protection = method, choose(method, **settings)
    elif settings:
        raise InputError(f"Give {', '.join(settings)} to the protection object, not to protect.")
    else:
        names = {kind: name for name, kind in METHODS.items()}
        name, protection = names.get(type(method), type(method).__name__), method
    release = publish(tags, protection.draft(tags, random), name, protection, random)
    protection.check(release)
    return release


def choose(method: str, **settings: Any) -> Protection:
    """The protection called `method`, with its settings checked."""
    kind = METHODS[one_of(method, "method", METHODS)]
    known = signature(kind).parameters
    if unknown := [setting for setting in settings if setting not in known]:
        raise InputError(
            f"The method {method} has no setting {unknown[0]}. "
            f"Its settings are: {', '.join(known) or 'none'}."
        )
    return kind(**settings)
