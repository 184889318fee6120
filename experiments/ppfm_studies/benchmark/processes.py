"""A worker process, which is stopped when it runs out of time or memory."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from math import inf
from pathlib import Path
from statistics import median
from typing import Any

import psutil

Row = dict[str, Any]

_ENOUGH = 2.0  # seconds of runs, after which no more repeats start


class Stopped(Exception):
    """The job gave no result. The message says why."""


class Worker:
    """Starts with its first job, and again after it was stopped."""

    def __init__(self, tool: str) -> None:
        self.tool = tool
        self.process: Any = None

    def ask(self, job: str, limit: float = inf, **options: Any) -> Row:
        """The reply to a method of `worker.Session`, with the process's peak memory so far."""
        if self.process is None:
            self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115 - closed by `stop`
            command = [sys.executable, "-m", "ppfm_studies.benchmark.worker", self.tool]
            pipe, self._peak = subprocess.PIPE, 0
            env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as any installed package has it
            self.process = psutil.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, env=env)
        with ThreadPoolExecutor(1) as reader:  # Windows cannot wait on a pipe with a time limit
            try:
                return self._reply(reader, json.dumps([job, options]), time.perf_counter() + limit)
            except BaseException:
                self.stop()
                raise

    def afresh(self, job: str, limit: float = inf, **options: Any) -> Row:
        """The same, timed from the start of a new Python."""
        self.stop()
        started = time.perf_counter()
        return self.ask(job, limit, **options) | {"seconds": time.perf_counter() - started}

    def stop(self) -> None:
        if self.process is not None:
            with self.process, self._log, suppress(psutil.NoSuchProcess):
                self.process.kill()
            self.process = None

    def _reply(self, reader: ThreadPoolExecutor, request: str, deadline: float) -> Row:
        self.process.stdin.write(request.encode() + b"\n")
        self.process.stdin.flush()
        line = reader.submit(self.process.stdout.readline)
        while not wait([line], 0.1).done:
            if time.perf_counter() > deadline:
                raise Stopped("time limit")
            if self._peak_bytes() > psutil.virtual_memory().total / 2:
                raise Stopped("memory limit")
        if not line.result():
            self._log.seek(0)
            raise Stopped(f"failed: {self._log.read().strip().rpartition(chr(10))[2]}")
        return json.loads(line.result()) | {"MB": self._peak_bytes() / 1e6}

    def _peak_bytes(self) -> int:
        """Linux and Windows record the peak. Elsewhere it is the most that we have seen."""
        with suppress(psutil.NoSuchProcess, OSError):
            for process in [self.process, *(self.process.children() if psutil.WINDOWS else [])]:
                memory = process.memory_info()  # a virtual environment there adds a launcher
                self._peak = max(self._peak, getattr(memory, "peak_wset", memory.rss))
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            for kilobytes in re.findall(r"VmHWM:\s*(\d+)", status):
                self._peak = max(self._peak, 1024 * int(kilobytes))
        return self._peak


def repeated(once: Callable[[], Row], repeats: int) -> Row:
    """The median of each figure, over up to that many runs."""
    runs = [once()]
    while len(runs) < repeats and sum(run["seconds"] for run in runs) < _ENOUGH:
        runs.append(once())
    return {name: median(run[name] for run in runs) for name in runs[0]} | {"runs": len(runs)}
