"""A worker process, which is stopped when it runs out of time or memory."""

import json
import select
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from math import inf
from statistics import median
from typing import Any

import psutil


class Stopped(Exception):
    """The job gave no result. The message says why."""


class Worker:
    """Starts with its first job, and again after it was stopped."""

    def __init__(self, tool: str) -> None:
        self.tool = tool
        self.process: Any = None

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ask(self, job: str, limit: float = inf, **options: Any) -> dict[str, Any]:
        if self.process is None:
            self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115 - closed by `stop`
            command = [sys.executable, "-m", "ppfm_studies.benchmark.worker", self.tool]
            pipe = subprocess.PIPE
            self.process = psutil.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log)
        try:
            return self._reply(json.dumps([job, options]), time.perf_counter() + limit)
        except BaseException:
            self.stop()
            raise

    def _reply(self, request: str, deadline: float) -> dict[str, Any]:
        most_memory = psutil.virtual_memory().total / 2
        self.process.stdin.write(request.encode() + b"\n")
        self.process.stdin.flush()
        while not select.select([self.process.stdout], [], [], 0.1)[0]:
            if time.perf_counter() > deadline:
                raise Stopped("time limit")
            with suppress(psutil.NoSuchProcess):
                if self.process.memory_info().rss > most_memory:
                    raise Stopped("memory limit")
        if not (line := self.process.stdout.readline()):
            self._log.seek(0)
            raise Stopped(f"failed: {self._log.read().strip().rpartition(chr(10))[2]}")
        return json.loads(line)

    def stop(self) -> None:
        if self.process is not None:
            with self.process, self._log, suppress(psutil.NoSuchProcess):
                self.process.kill()
            self.process = None


def medians(runs: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: median(run[name] for run in runs) for name in runs[0]}


def whole_process(tool: str, job: str, limit: float = inf, **options: Any) -> dict[str, Any]:
    """One job, timed from the start of a new Python."""
    started = time.perf_counter()
    with Worker(tool) as worker:
        return worker.ask(job, limit, **options) | {"seconds": time.perf_counter() - started}
