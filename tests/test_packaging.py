"""The files that say how to install and cite the package agree with one another."""

import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import ppfm

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_the_conda_environment_takes_its_libraries_from_pyproject():
    python, pip, section = yaml.safe_load((ROOT / "environment.yml").read_bytes())["dependencies"]
    assert python.removeprefix("python=") in SpecifierSet(PROJECT["requires-python"])
    assert pip == "pip"
    constraints, project = section["pip"]
    assert constraints == "-c constraints.txt"
    assert re.fullmatch(r"-e \.\[(\w+)]", project)[1] in PROJECT["optional-dependencies"]


def test_every_dependency_is_pinned_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [
        Requirement(line) for line in (line.partition("#")[0].strip() for line in lines) if line
    ]
    extras = PROJECT["optional-dependencies"]
    for needed in map(
        Requirement, PROJECT["dependencies"] + extras["test"] + extras["distributed"]
    ):
        name = canonicalize_name(needed.name)
        versions = [
            next(iter(p.specifier)).version for p in pins if canonicalize_name(p.name) == name
        ]
        assert versions or name == "ppfm", name
        assert all(version in needed.specifier for version in versions), name


def test_the_citation_names_this_release():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_bytes())
    assert citation["version"] == PROJECT["version"] == ppfm.__version__
    assert citation["license"] == PROJECT["license"]


def test_a_wheel_reproduces_and_verifies_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    bundled = tmp_path / "site/ppfm/_bundled"
    wanted = ["notebooks/*.ipynb", "experiments/*/*.yaml", "reports/[pq]*/*/*"]
    for pattern in wanted:
        names = [{p.relative_to(root) for p in root.glob(pattern)} for root in (bundled, ROOT)]
        assert names[0] == names[1] != set()
    assert not [*bundled.rglob("*.html"), *bundled.glob("reports/local")]

    def command(*words):  # the working folder comes first on the path, so the wheel's copy runs
        start = [sys.executable, "-c", "from ppfm.cli import main; main()"]
        return subprocess.check_output([*start, *words], cwd=tmp_path / "site", text=True)

    command("reproduce", "1", "--out", tmp_path / "out")
    assert "not a git checkout" in (tmp_path / "out/index.html").read_text("utf-8")
    assert (tmp_path / "site/ppfm_studies/published.py").exists()
    assert "Different: 0" in command("verify", tmp_path / "out")
