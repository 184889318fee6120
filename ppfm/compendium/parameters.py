"""A notebook's parameters, checked before anything runs: papermill only warns of a wrong one."""

import ast
import difflib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
import yaml

from ppfm.errors import InputError
from ppfm.files import read_text


def defaults(notebook: Path) -> dict[str, Any]:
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


def from_file(path: Path, known: dict[str, Any]) -> dict[str, Any]:
    values = _parse(read_text(path), path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `name: value` lines.")
    refuse_unknown(values, known, f"parameter in {path}")
    return {name: _like(known[name], value, f"{name} in {path}") for name, value in values.items()}


def from_settings(settings: dict[str, str], known: dict[str, Any]) -> dict[str, Any]:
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
