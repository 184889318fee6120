"""What every numba kernel shares: the decorator, bit counting and the threads."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import intrinsic

from ppfm import kernel_cache

Task = TypeVar("Task")
Result = TypeVar("Result")

_WORTH_A_TASK = 150e3  # nanoseconds
_LONGEST_TASK = 100e6  # Ctrl-C is noticed between tasks


class _Notice(event.Listener):
    """Explains the wait, once in a process, when a kernel is not in numba's cache."""

    is_given = False

    def on_start(self, started: Any) -> None:
        if not self.is_given and started.data["dispatcher"].py_func.__module__.startswith("ppfm."):
            self.is_given = True
            print("Compiling ppfm's inner loops, which later runs will reuse.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _NOTICE := _Notice())


def kernel(function: Callable[..., Any], fastmath: bool = False) -> Any:
    """Compile `function` to run without the GIL, and keep the machine code between runs."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    kernel_cache.keep(compiled, __name__)
    return compiled


def _popcount(typing_context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


def _trailing_zeros(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(numba.boolean, False))

    return numba.int64(numba.uint64), generate


# LLVM's own operations, so they compile on any processor and vectorise where it can.
popcount: Any = intrinsic(_popcount)
trailing_zeros: Any = intrinsic(_trailing_zeros)


def cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
    waiting = deque(enumerate(tasks))
    results: list[Any] = [None] * len(waiting)
    errors: list[BaseException] = []

    def work() -> None:
        try:
            while task := _next_task(waiting):
                results[task[0]] = function(task[1])
        except BaseException as error:
            waiting.clear()
            errors.append(error)

    helpers = []
    try:
        for _ in range(min(threads or cores(), len(waiting)) - 1):
            helpers.append(_pool().submit(work))
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[0]
    return results


def _next_task(waiting: deque[Task]) -> Task | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


def shares(cost: float, threads: int) -> int:
    """Into how many tasks to cut work that would take one thread `cost` nanoseconds."""
    to_even_the_load = min(int(cost / _WORTH_A_TASK), 3 * threads) if threads > 1 else 1
    return max(to_even_the_load, 1 + int(cost / _LONGEST_TASK))
