import pytest
from click.testing import CliRunner

import ppfm
from ppfm.cli import main

SHOP = "tea,milk\ntea\njam,tea,milk\njam\n" * 2000 + "zinc\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.csv").write_text(SHOP)
    return lambda line, *more: CliRunner().invoke(
        main, [*line.split(), *map(str, more)], catch_exceptions=False
    )


def supports(path, **goal):
    return ppfm.mine(ppfm.read_baskets(path), **goal).supports()


def test_convert_keeps_every_basket_in_order(run):
    assert "8,001 baskets of 4 items" in run("convert shop.csv shop.ppfm").stderr
    assert list(ppfm.read_baskets("shop.ppfm")) == list(ppfm.read_baskets("shop.csv"))


@pytest.mark.parametrize(
    "line",
    [
        "convert shop.csv old.ppfm",
        "distort shop.csv old.ppfm --item-epsilon 2",
        "distort shop.csv old.txt --item-epsilon 2",
    ],
)
def test_an_existing_file_is_replaced_only_with_force(run, tmp_path, line):
    out = tmp_path / line.split()[2]
    assert run(f"distort shop.csv {out.name} --p 0.8 --q 0.9").exit_code == 0
    before = out.read_bytes()
    assert ("--force" in run(line).stderr, out.read_bytes()) == (True, before)
    assert run(line, "--force").exit_code == 0
    assert out.read_bytes() != before


def test_distort_states_its_total_and_its_unit(run, caplog):
    assert "ε = 3.81 and δ" in run("distort shop.csv n.ppfm --p 0.5 --q 0.97").stderr
    assert "not a whole basket or a customer" in caplog.text


def test_a_repeated_basket_option_joins_columns(run, tmp_path):
    (tmp_path / "m.csv").write_text("who,day,item\n1,Mon,tea\n1,Mon,jam\n1,Tue,tea\n2,Tue,jam\n")
    run("convert m.csv m.ppfm --basket who --basket day")
    assert list(ppfm.read_baskets("m.ppfm")) == [("jam", "tea"), ("tea",), ("jam",)]


@pytest.mark.parametrize("out", ["n.ppfm", "n.txt", "n.csv"])
def test_distort_then_mine_recovers_the_supports(run, tmp_path, out):
    (tmp_path / "items.txt").write_text("tea\nmilk\njam\nsalt\n")
    result = run(f"distort shop.csv {out} --p 0.8 --q 0.9 --items items.txt")
    assert (result.stdout, "NOT PRIVATE" in result.stderr) == ("", False)
    assert ppfm.read_baskets(out).items == ("jam", "milk", "salt", "tea")
    truth = supports("shop.csv", min_support=0.4)
    assert supports(out, min_support=0.4) == pytest.approx(truth, abs=0.07)


def test_converted_responses_keep_their_distortion_floor_and_seed_mark(run, caplog):
    assert "NOT PRIVATE" in run("distort shop.csv n.txt --item-epsilon 2 --seed 0").stderr
    assert "Withheld 1 of the 4 items" in caplog.text
    assert "NOT PRIVATE" in run("convert n.txt n.ppfm").stderr
    stored = ppfm.read_baskets("n.ppfm")
    assert (len(stored), stored.origin.floor) == (8001, 77)
    assert stored.guarantee.epsilon == pytest.approx(2)


def test_distort_then_mine_on_retail(run, real_data):
    retail = real_data / "baskets/retail.dat"
    assert run("distort --p 0.5 --q 0.97 --seed 0", retail, "n.ppfm").exit_code == 0
    truth, found = supports(retail, top=5), supports("n.ppfm", min_support=0.02)
    assert {itemset: found[itemset] for itemset in truth} == pytest.approx(truth, abs=0.02)


def test_plan_prints_a_table_with_its_explanations_and_draws_it(run, tmp_path):
    text = run("plan shop.csv --min-support 0.3 --item-epsilon 2 --plot plan.svg").stdout
    for phrase in ["8,001 baskets", "0.8808", "per item", "picks out its row", "once"]:
        assert phrase in " ".join(text.split())
    assert "<svg" in (tmp_path / "plan.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert shop.csv ./shop.csv", "is an input"),
        ("convert shop.csv n.csv", "ends in .ppfm"),
        ("convert shop.csv nowhere/n.ppfm", "Cannot write"),
        ("convert none.csv n.ppfm", "Cannot read"),
        ("distort shop.csv shop.csv --p 0.5 --q 0.97 --force", "is an input"),
        ("distort shop.csv n.xlsx --p 0.5 --q 0.97", "ends in .ppfm"),
        ("distort shop.csv n.ppfm --p 0.5 --q 0.5", "nothing can be recovered"),
        ("plan --min-support 0.1 --n-baskets 100", "all three"),
        ("plan shop.csv --min-support 10", "share above 0"),
        ("plan shop.csv --min-support 0.1 --plot plan.doc", "ends in .png"),
        ("plan shop.csv --min-support 0.1 --plot nowhere/plan.png", "folder does not exist"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run, tmp_path, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [SHOP]
