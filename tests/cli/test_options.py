import pytest
from click.testing import CliRunner

from ppfm.cli import main

TABLE = "Our shop\n7:x:1 May 2020:a+b\n8:x:2 May 2020:a:?\n"
OPTIONS = "--separator : --header-rows 1 --basket 1 --ignore 2 --ignore 3 --missing ? --split +"


def mine(*options, text=TABLE):
    return CliRunner().invoke(main, ["mine", "-", "--min-count", "1", *options], input=text)


def test_the_options_reach_the_reader():
    result = mine(*OPTIONS.split())
    assert result.exit_code == 0, result.output
    assert result.stdout == mine(text="a,b\na\n").stdout
    assert "3 itemsets in 2 baskets" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--separator", "ab"], "Give a character"),
        (["--header-rows", "-1"], "at least 0"),
        (["--sheet", "May"], "standard input is no Excel workbook"),
    ],
)
def test_bad_options_are_refused(options, message):
    result = mine(*options)
    assert result.exit_code == 2
    assert message in result.stderr
