"""Executing one notebook through papermill."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from ppfm.compendium.sweeps import FRESH


class NotebookError(RuntimeError):
    """A notebook did not run to its end."""


def execute(notebook: Path, parameters: dict[str, Any], fresh: bool = False) -> NotebookNode:
    """Run `notebook` on this interpreter and return it with its outputs. No file is written."""
    environment = os.environ | {FRESH: "1" if fresh else ""}
    environment.pop("MPLBACKEND", None)  # it would keep figures off the page
    if not sys.stderr.isatty():
        environment["TQDM_DISABLE"] = "1"

    class OwnKernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            # An installed `python3` kernel may belong to another environment.
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**options | {"env": environment})

    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            parameters,
            kernel_name="python3",
            kernel_manager_class=OwnKernel,
            extra_arguments=["--IPKernelApp.log_level=ERROR"],
            progress_bar=False,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        trace = "\n".join(error.traceback)
        detail = (
            error.evalue if error.ename == "InputError" else re.sub(r"\x1b\[[\d;]*m", "", trace)
        )
        raise NotebookError(
            f"{notebook.stem} failed in cell {error.exec_count}: {detail}"
        ) from None
    except RuntimeError as error:  # the kernel died
        raise NotebookError(f"{notebook.stem} failed: {error}") from None
    for cell in executed.cells:  # papermill takes sys.exit(0) for success
        if any(output.output_type == "error" for output in cell.get("outputs", [])):
            raise NotebookError(f"{notebook.stem} stopped early, in cell {cell.execution_count}.")
    return executed
