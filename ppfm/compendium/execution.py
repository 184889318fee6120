"""Executing one notebook. Its parameters are checked first: papermill only warns of a wrong one."""

import ast
import difflib
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from ppfm.compendium import RECORD, SWEEP_MODE, TERMINAL
from ppfm.errors import InputError, NotebookError
from ppfm.files import read_text

_LAST_CELL = "import ppfm.compendium.provenance\nprint(ppfm.compendium.provenance.peak_memory())"


def execute(notebook: Path, parameters: dict[str, Any], sweeps: str = "resume") -> NotebookNode:
    """Run `notebook` on this interpreter and return it with its outputs. No file is written."""
    environment = os.environ | {SWEEP_MODE: sweeps}
    environment.pop("MPLBACKEND", None)  # it would keep figures off the page
    environment[TERMINAL if sys.stderr.isatty() else "TQDM_DISABLE"] = "1"
    source = nbformat.read(notebook, as_version=4)
    source.cells.append(nbformat.v4.new_code_cell(_LAST_CELL))
    source = nbformat.validator.normalize(source)[1]

    class OwnKernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            # An installed `python3` kernel may belong to another environment.
            super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**options | {"env": environment})

    try:
        executed = papermill.execute_notebook(
            source,
            None,
            parameters,
            kernel_name="python3",
            language="python",
            kernel_manager_class=OwnKernel,
            # A busy kernel logs the interrupt that begins its shutdown as an error.
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            progress_bar=False,
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(error.evalue) from None
        trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
        raise NotebookError(f"{notebook.stem} failed in cell {error.exec_count}: {trace}") from None
    except RuntimeError as error:  # the kernel died
        raise NotebookError(f"{notebook.stem} failed: {error}") from None
    for cell in executed.cells:  # papermill takes sys.exit(0) for success
        if any(output.output_type == "error" for output in cell.get("outputs", [])):
            raise NotebookError(f"{notebook.stem} stopped early, in cell {cell.execution_count}.")
    executed.metadata.peak_memory = int(executed.cells.pop().outputs[-1].text)
    return executed


def records(executed: NotebookNode, kind: str) -> list[dict[str, Any]]:
    """What the notebook left with `emit`."""
    outputs = [output for cell in executed.cells for output in cell.get("outputs", [])]
    found = [dict(output.get("data", {}).get(RECORD, {})) for output in outputs]
    return [record for record in found if record.pop("kind", None) == kind]


def default_parameters(notebook: Path) -> dict[str, Any]:
    """The assignments in the cell tagged `parameters`."""
    found: dict[str, Any] = {}
    try:
        for cell in nbformat.reads(read_text(notebook), as_version=4).cells:
            if "parameters" in cell.metadata.get("tags", []):
                statements: list[Any] = ast.parse(cell.source).body
                found |= {line.targets[0].id: ast.literal_eval(line.value) for line in statements}
    except (AttributeError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{notebook} must be a notebook whose parameters cell has only `name = literal` lines."
        ) from error
    return found


def parameters_from_file(path: Path, known: dict[str, Any]) -> dict[str, Any]:
    values = _parse(read_text(path), path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `name: value` lines.")
    refuse_unknown(values, known, f"parameter in {path}")
    return {name: _like(known[name], value, f"{name} in {path}") for name, value in values.items()}


def parameters_from_settings(settings: dict[str, str], known: dict[str, Any]) -> dict[str, Any]:
    """Those of the `--set` values that this notebook has, with the types of its defaults."""
    values = {}
    for name in settings.keys() & known.keys():
        text, place = settings[name], f"--set {name}"
        is_text = isinstance(known[name], str)
        values[name] = text if is_text else _like(known[name], _parse(text, place), place)
    return values


def refuse_unknown(names: Iterable[str], known: Iterable[str], what: str) -> None:
    known = sorted(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            guess = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"Unknown {what}: {name}.{guess} Choose from: {', '.join(known)}.")


def _parse(text: str, place: object) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{place} is not valid YAML: {error}") from error


def _like(default: Any, value: Any, place: str) -> Any:
    if isinstance(default, list) and isinstance(value, list):
        return [_like(default[0], each, place) for each in value] if default else value
    if isinstance(default, float) and type(value) in (int, str):  # YAML reads 1e-3 as text
        with suppress(ValueError):
            return float(value)
    if default is None or type(value) is type(default):
        return value
    raise InputError(f"{place} is {value!r}. Give a value of the same kind as {default!r}.")
