import subprocess
import sys

import pytest

from ppfm import InputError
from ppfm.files import atomic, read_text, refuse_overwriting


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "x"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as scratch:
        scratch.write_text("new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "x"
    path.touch(0o600)
    with atomic(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_an_input_is_known_under_any_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "x").touch()
    (tmp_path / "link").symlink_to("x")
    for name in (tmp_path / "link", "~/x"):
        with pytest.raises(InputError, match="is an input"):
            refuse_overwriting(name, tmp_path / "x")


def test_a_file_behind_standard_input_is_an_input(tmp_path):
    (tmp_path / "x").touch()
    code = [sys.executable, "-c", "import ppfm.files as f; f.refuse_overwriting('x', '-')"]
    with (tmp_path / "x").open() as file:
        run = subprocess.run(code, stdin=file, cwd=tmp_path, capture_output=True)
    assert b"is an input" in run.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ["🍎,🍌🍌", "$$$,<b>", "±§¶,½kg", "牛奶,☕\n", "1 2\n", "€5", "£1"]
)
def test_unicode_comes_back(tmp_path, text, encoding):
    (tmp_path / "x").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "x") == text.removesuffix("\n") + "\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("whole milk,crème\n", "cp1252"),
        ("ben’s,tea\n", "cp1252"),
        ("чай,хлеб\nмолоко,чай\n", "cp1251"),
        ("お茶,パン\n牛乳,お茶\n", "shift_jis"),
        ("u,http://a.example/?charset=iso-8859-1,café\n", "utf-8"),
    ],
)
def test_the_encoding_is_found_far_down_a_file(tmp_path, text, encoding):
    text = "tea,jam\n" * 100_000 + text
    (tmp_path / "x").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "x")[-60:] == text[-60:]


def test_a_byte_that_does_not_decode_is_an_error_with_its_line(tmp_path):
    (tmp_path / "x").write_bytes("thé\n".encode() + b"tea,jam\n" * 100_000 + b"th\xe9\n")
    with pytest.raises(InputError, match=r"Line 100,002 .* encoding utf-8"):
        read_text(tmp_path / "x")
