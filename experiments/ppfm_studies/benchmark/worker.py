"""A process that runs timed jobs: a line of JSON in, a line of JSON out."""

import gc
import json
import re
import resource
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ppfm_studies.benchmark.tools import TOOLS


class Session:
    """One tool, with the data that it last loaded and the result that it last found."""

    def __init__(self, tool: str) -> None:
        self.tool = TOOLS[tool]
        self.path = self.data = self.found = None

    def load(self, path: Any) -> dict[str, Any]:
        if path != self.path:
            self.data = None
            self.path, self.data = path, self.tool.load(path)
        return {}

    def run(
        self, path: str | None, least: int, algorithm: str, confidence: float | None
    ) -> dict[str, Any]:
        """Mine the file, or without a `path` what was loaded. With a `confidence`, find rules."""

        def work() -> None:
            data = self.tool.read(path) if path else self.data
            if confidence is None:
                self.found = self.tool.mine(data, least, algorithm)
            else:
                self.found = self.tool.rules(data, least, algorithm, confidence)

        self.found = None
        return _measure(work) | {"results": len(self.found)}  # type: ignore[arg-type]

    def to_pandas(self) -> dict[str, Any]:
        frames = []
        return _measure(lambda: frames.append(self.found.to_pandas()))  # type: ignore[attr-defined]

    def answer(self, baskets: int, are_rules: bool) -> dict[str, Any]:
        tool = self.tool
        listed = tool.listed_rules(self.found) if are_rules else tool.listed(self.found, baskets)
        return {"answer": fingerprint(listed)}

    def command(self, arguments: list[str]) -> dict[str, Any]:
        from ppfm.cli import main

        gc.enable()

        def work() -> None:
            if status := main(arguments, standalone_mode=False):
                sys.exit(status)

        return _measure(work)


def fingerprint(listed: Iterable[tuple[Iterable, Any]]) -> str:
    """The same for the same itemsets and counts, in any order.

    >>> fingerprint([((1, 2), 5), ((3,), 7)]) == fingerprint([(["3"], 7), ([b"2", b"1"], 5)])
    True
    >>> fingerprint([((1, 2), 5), ((3,), 7)]) == fingerprint([((1, 2), 7), ((3,), 5)])
    False
    """
    hashes = (hash(frozenset([*map(int, items), -2 - int(number)])) for items, number in listed)
    return f"{sum(each * each for each in hashes) % (2**61 - 1):016x}"


def _measure(work: Callable[[], None]) -> dict[str, Any]:
    started, cpu = time.perf_counter(), time.process_time()
    work()
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "cores": (time.process_time() - cpu) / seconds, "MB": _peak() / 1e6}


def _peak() -> int:
    """The most resident bytes so far. On Linux, getrusage would include the parent's."""
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    gc.disable()  # collections would slow the peers that take or make millions of objects
    session = Session(sys.argv[1])
    for line in sys.stdin:
        job, options = json.loads(line)
        with redirect_stdout(sys.stderr):
            reply = getattr(session, job)(**options)
        print(json.dumps(reply), flush=True)
