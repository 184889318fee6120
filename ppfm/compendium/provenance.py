"""Where the project lives, and which code and machine made a page."""

import hashlib
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import requires, version
from pathlib import Path

import psutil

from ppfm.kernels import cores

PACKAGE = Path(__file__).resolve().parents[1]


def project_root() -> Path:
    """The folder that holds notebooks/, experiments/ and reports/: a checkout or a wheel's copy."""
    bundled = PACKAGE / "_bundled"
    return bundled if bundled.is_dir() else PACKAGE.parent


def code_hash() -> str:
    digest = hashlib.sha256()
    studies = [PACKAGE.parent / "ppfm_studies", project_root() / "experiments"]  # wheel, checkout
    for source in sorted(file for folder in [PACKAGE, *studies] for file in folder.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def commit(root: Path) -> str:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", root, *arguments], text=True).strip()

    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            changed = git("status", "--porcelain", "--", "ppfm", "notebooks", "experiments")
            return git("rev-parse", "HEAD") + (", with uncommitted changes" if changed else "")
    return "not a git checkout"


def versions() -> dict[str, str]:
    needed = [line for line in requires("ppfm") or [] if "extra ==" not in line]
    names = ["ppfm", *(re.split(r"[^\w.-]", line)[0] for line in needed)]
    return {"Python": platform.python_version()} | {name: version(name) for name in names}


def hardware() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        details = Path("/proc/cpuinfo").read_text()
        processor = re.findall(r"model name\s*: (.*)", details)[0]
        if "avx512_vpopcntdq" in details:  # counts eight words at once, so it shapes every timing
            processor += " with AVX-512 popcount"
    memory = psutil.virtual_memory().total / 2**30
    return f"{processor}, {cores()} cores, {memory:.0f} GiB, {platform.system()}"


def peak_memory() -> int:
    """The most that this process, or one that it started, has held in memory, in MiB."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset // 2**20
    import resource

    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    return max(each.ru_maxrss for each in usages) // (2**20 if sys.platform == "darwin" else 2**10)
