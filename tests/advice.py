"""Running the calls that a refusal suggests."""

import re
import shlex

import pytest
from click.testing import CliRunner

import ppfm
from ppfm.cli import main


class _Read(BaseException):
    """Stops a command once its input has been read."""


def follow(call, depth=4):
    """What each piece of advice reads, in Python and in the shell alike, in the order given."""
    with pytest.raises(ppfm.InputError) as refusal:
        call()
    pairs = re.findall(r"(?m)^    (ppfm .*)\n    (ppfm\..*)$", str(refusal.value))
    assert pairs, refusal.value
    results = []
    for command, code in pairs:
        try:
            results.append(contents(eval(code)))
        except ppfm.InputError:  # the next doubt, which has advice of its own
            assert depth, code
            results += follow(lambda code=code: eval(code), depth - 1)
        else:
            assert _read_by(command) == results[-1], command
    return results


def contents(data):
    return list(data) if isinstance(data, ppfm.Baskets) else data.to_pandas().to_numpy().tolist()


def _read_by(command):
    name, *words = shlex.split(command)[1:]
    if name == "audit":  # it reads in a notebook, with the options that `protect` has too
        name, words = "protect", [words[0], "/dev/null", *words[1:]]
    function = "read_tags" if name == "protect" else "read_baskets"
    read = getattr(ppfm, function)

    def stop(*arguments, **options):
        raise _Read(read(*arguments, **options))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(_Read) as stopped:
        patch.setattr(ppfm, function, stop)
        pytest.fail(CliRunner().invoke(main, [name, *words]).output)
    return contents(stopped.value.args[0])
