import os
import subprocess
import sys

import pytest

FILES = {
    "limits": "STEP = 1\n",
    "inner": """from limits import STEP
from ppfm.kernels import kernel
@kernel
def step(x):
    return x + STEP
""",
    "outer": """from inner import step
from ppfm.kernels import kernel
@kernel
def twice(x):
    return step(step(x))
""",
}


@pytest.fixture
def run(tmp_path):
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)

    def run(code):
        """What the code prints in a new process, and then how often `twice` was compiled."""
        script = f"from outer import twice\n{code}\nprint(len(twice.stats.cache_misses))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_change_two_imports_away_is_compiled_in_and_announced_once(run, tmp_path, capfd):
    for compilations in (1, 0):
        assert run("print(twice(0))") == ["2", str(compilations)]
        assert capfd.readouterr().err.count("Compiling") == compilations
    (tmp_path / "limits.py").write_text("STEP = 5\n")
    assert run("print(twice(0))") == ["10", "1"]


def test_code_that_another_process_left_for_other_types_is_not_run(run, tmp_path):
    run("twice(0), twice(0.5)")
    for_whole_numbers, for_fractions = sorted(tmp_path.rglob("outer.twice*.nbc"))
    for_fractions.write_bytes(for_whole_numbers.read_bytes())  # as the loser of a race finds it
    assert run("print(twice(0.5))") == ["2.5", "1"]


def test_an_unknown_numba_keeps_its_own_cache(run, tmp_path):
    newer = "import numba\nnumba.version_info = numba.version_info._replace(short=(9, 0))\n"
    (tmp_path / "limits.py").write_text(newer + FILES["limits"])
    code = "print(twice(0), 'load_overload' in vars(twice._cache))"
    assert run(code) == ["2", "False", "1"]
    assert run(code) == ["2", "False", "0"]


def test_a_full_disk_does_not_stop_a_kernel(run):
    fill = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run(f"{fill}; print(twice(0))") == ["2", "1"]
