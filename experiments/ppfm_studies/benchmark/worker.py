"""A process that runs timed jobs: a line of JSON in, a line of JSON out."""

import gc
import json
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from ppfm_studies.benchmark.tools import TOOLS


class Session:
    """One tool, with the data that it last loaded and the result that it last found."""

    path = data = found = None

    def __init__(self, tool: str) -> None:
        self.tool = TOOLS[tool]

    def load(self, path: Any) -> dict[str, Any]:
        if path != self.path:
            self.data = None
            self.path, self.data = path, self.tool.load(path)
        return {}

    def run(self, task: str, path: str | None, least: int, algorithm: str) -> dict[str, Any]:
        """Call the tool's method `task` on the file, or without a `path` on what was loaded."""
        data: Any = self.data
        if task == "frame":
            data, path = [line.split() for line in Path(str(path)).read_text().splitlines()], None

        def work() -> None:
            self.found = getattr(self.tool, task)(
                self.tool.read(path) if path else data, least, algorithm
            )

        self.found = None
        return _measure(work) | {"results": len(self.found)}  # type: ignore[arg-type]

    def answer(self, task: str, baskets: int) -> dict[str, Any]:
        tool, found = self.tool, self.found
        listed = tool.listed_rules(found) if task == "rules" else tool.listed(found, baskets)
        self.found = None
        return {"answer": fingerprint(listed)}

    def command(self, arguments: list[str]) -> dict[str, Any]:
        from ppfm.cli import main

        def work() -> None:
            if status := main(arguments, standalone_mode=False):
                sys.exit(status)

        gc.enable()
        return _measure(work)


def fingerprint(listed: Iterable[tuple[Iterable, Any]]) -> str:
    """The same for the same itemsets and counts, in any order.

    >>> fingerprint([((1, 2), 5), ((3,), 7)]) == fingerprint([(["3"], 7), ([b"2", b"1"], 5)])
    True
    >>> fingerprint([((1, 2), 5), ((3,), 7)]) == fingerprint([((1, 2), 7), ((3,), 5)])
    False
    """
    scrambled = cache(lambda item: hash(frozenset([int(item)])) >> 16)
    hashes = (hash((sum(map(scrambled, items)), int(number))) for items, number in listed)
    return f"{sum(each * each for each in hashes) % (2**61 - 1):016x}"


def _measure(work: Callable[[], None]) -> dict[str, Any]:
    started, cpu = time.perf_counter(), time.process_time()
    work()
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "cores": (time.process_time() - cpu) / seconds}


if __name__ == "__main__":
    gc.disable()  # collections would slow the peers that take or make millions of objects
    session = Session(sys.argv[1])
    for line in sys.stdin:
        job, options = json.loads(line)
        with redirect_stdout(sys.stderr):
            reply = getattr(session, job)(**options)
        print(json.dumps(reply), flush=True)
