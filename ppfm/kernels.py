"""What every numba kernel shares: the decorator and its cache, bit counting and the threads."""

import hashlib
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar

import numba.extending

intrinsic: Any = numba.extending.intrinsic
Task = TypeVar("Task")
Result = TypeVar("Result")

_NEWEST_KNOWN_NUMBA = (0, 68)  # a newer one keeps its own cache, since its private names may differ
_WORTH_A_TASK = 150e3  # nanoseconds
_LONGEST_TASK = 100e6  # Ctrl-C is noticed between tasks


def kernel(function: Callable[..., Any], fastmath: bool = False) -> Any:
    """Compile `function` to run without the GIL, and keep the machine code between runs."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    with suppress(RuntimeError, OSError):  # if no folder is writable, each process compiles
        compiled.enable_caching()
        if numba.version_info.short <= _NEWEST_KNOWN_NUMBA:
            _improve_cache(compiled._cache, _digest(function.__module__) + _digest(__name__))
    return compiled


def _improve_cache(numba_cache: Any, digest: str) -> None:
    """Make numba's cache quick to load, and safe to share between processes and versions."""
    from numba.core.runtime import rtsys

    files = numba_cache._cache_file
    save, load = files.save, files.load

    def save_labelled(key: Any, code: Any) -> None:
        # numba would import this module to load any kernel that allocates, but never use it.
        needed = [each for each in code[-1] if each.globals["__name__"] != "numba.np.arrayobj"]
        with suppress(OSError):  # on a full disk the run can still go on
            save(key, ((key, digest), (*code[:-1], needed)))

    def load_if_labelled(key: Any) -> Any:
        stored = load(key)  # processes that compile at the same time may take the same file
        return stored[1] if stored and stored[0] == (key, digest) else None

    def load_without_compiler(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # numba would import its whole compiler: 0.3 s and 55 MB
        with suppress(OSError):
            return numba_cache._load_overload(signature, context) or _announce_compiling()

    files.save, files.load = save_labelled, load_if_labelled
    numba_cache.load_overload = load_without_compiler


@cache
def _announce_compiling() -> None:
    print("Compiling ppfm's inner loops, which later runs will reuse.", file=sys.stderr)


@cache
def _digest(module: str) -> str:
    """A digest of a module, and of the constants and compiled functions that it has imported.

    Their code ends up inside its kernels, but numba looks only at the kernel's own file.
    """
    names = vars(sys.modules[module])
    digest = hashlib.sha256(Path(names["__file__"]).read_bytes())
    for name, value in names.items():
        if isinstance(value, Number):
            digest.update(f"{name}={value!r}".encode())
        elif type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
            home = value.__wrapped__.__module__
            digest.update(b"" if home == module else _digest(home).encode())
    return digest.hexdigest()


@intrinsic  # LLVM's own operations compile on any processor, and vectorise where it can
def popcount(typing_context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(numba.boolean, False))

    return numba.int64(numba.uint64), generate


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    """Threads are kept, because a new one shares its parent's core for some milliseconds."""
    return ThreadPoolExecutor(max(cores(), 8), "ppfm")


if hasattr(os, "register_at_fork"):  # a forked process has none of the threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int | None = None
) -> list[Result]:
    """Map `function` over `tasks`, here and in other threads. An error or Ctrl-C starts no more."""
    results: list[Any] = list(tasks)
    numbered = iter(list(enumerate(results)))  # shared, so each task goes to one thread

    def work() -> None:
        try:
            for place, task in numbered:
                results[place] = function(task)
        finally:
            deque(numbered, maxlen=0)  # drops the tasks that have not started

    helpers = [_pool().submit(work) for _ in range(min(threads or cores(), len(results)) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def task_count(cost: float, threads: int) -> int:
    """Into how many tasks to cut work that would take one thread `cost` nanoseconds."""
    to_even_the_load = min(int(cost / _WORTH_A_TASK), 3 * threads) if threads > 1 else 1
    return max(to_even_the_load, 1 + int(cost / _LONGEST_TASK))
