"""Force the default counter down each of its ways, in several tasks and portions."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from ppfm import kernels as compiled
from ppfm.baskets.counters import fast
from ppfm.baskets.counters.fast import FastCounter

WAYS = ["whole", "bit rows", "records", "bit rows or whole"]


@contextmanager
def forced(way, streaming=False):
    every_way = FastCounter._ways

    def one_way(*args, **options):
        return [every_way(*args, **options)[WAYS.index(way.removesuffix(" or whole"))]]

    with ExitStack() as stack:
        enter = stack.enter_context
        enter(mock.patch.object(FastCounter, "_ways", one_way))
        enter(mock.patch.object(FastCounter, "_pairs_are_sparse", lambda _: way == "records"))
        enter(mock.patch.object(compiled, "_WORTH_A_TASK", 20))
        if way == "bit rows":
            enter(mock.patch.object(fast, "_WHOLE", 1e9))
        if streaming:
            enter(mock.patch.multiple(fast, _PORTION_WORDS=1, _PORTION_PURCHASES=1, _KEPT_WORDS=0))
        yield
