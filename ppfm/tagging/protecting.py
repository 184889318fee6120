"""`ppfm.protect`: a version of a folksonomy that can be published in its place."""

from importlib import import_module
from inspect import signature
from typing import Any

from ppfm.errors import InputError, Seed, one_of, random_source
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protections.base import Protection
from ppfm.tagging.protections.release import Release, publish

# Method → its class, in the module of the method's name. Each loads on first use: gensim is slow.
METHODS = {
    "pool": "pooling.Pooling",
    "ctupps": "ctupps.CTUPPS",
    "suppression": "suppression.Suppression",
    "pritop": "pritop.PriTop",
}


def protect(
    tags: Folksonomy, method: str | Protection = "pool", seed: Seed = None, **settings: Any
) -> Release:
    """Protect `tags` by pooling (`k=`), "ctupps" (`alpha=`), "suppression" (`sigma=`) or "pritop"
    (`epsilon=`). Only pooling guarantees anything; docs/pooling.md says what.

    Whatever the method, users are renamed at random and rows shuffled. Randomness comes from the
    OS. A `seed` is for experiments: whoever guesses it can undo the shuffle.
    """
    require_tags(tags, "tags")
    random = random_source(seed)
    if not isinstance(method, Protection):
        name, protection = method, choose(method, **settings)
    elif settings:
        raise InputError(f"Give {', '.join(settings)} to the protection object, not to protect.")
    else:
        name, protection = _name(method), method
    release = publish(tags, protection.draft(tags, random), name, protection, random)
    protection.check(release)
    return release


def choose(method: str, **settings: Any) -> Protection:
    """The protection called `method`, with its settings checked."""
    module, name = METHODS[one_of(method, "method", METHODS)].split(".")
    kind = getattr(import_module(f"ppfm.tagging.protections.{module}"), name)
    known = signature(kind).parameters
    if unknown := [setting for setting in settings if setting not in known]:
        raise InputError(
            f"The method {method} has no setting {unknown[0]}. Its settings are {', '.join(known)}."
        )
    return kind(**settings)


def _name(protection: Protection) -> str:
    kind = type(protection).__name__
    return next((name for name, home in METHODS.items() if home.endswith(f".{kind}")), kind)
