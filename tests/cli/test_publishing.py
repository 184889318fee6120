import pandas as pd
import pytest
from click.testing import CliRunner

from ppfm.cli import main


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        (3 * who + visit, f"C{who}", item)
        for who in range(4000)
        for visit, basket in enumerate([["Tea", "Milk"], ["Jam"], ["Jam"]][: 1 + 2 * (who % 2)])
        for item in basket
    ]
    pd.DataFrame(rows, columns=["order_id", "CustomerID", "item"]).to_csv("sales.csv", index=False)
    return lambda line: CliRunner().invoke(main, f"publish {line} --min-support 0.3")


def test_a_customer_column_is_used_unasked_and_survives_convert(publish):
    CliRunner().invoke(main, "convert sales.csv sales.ppfm")
    for source in "sales.csv", "sales.ppfm":
        assert publish(f"{source} -o out.csv").exit_code == 0
        table = pd.read_csv("out.csv")
        assert len(table) == 4
        assert table.support.min() == pytest.approx(0.5, abs=0.15)
        assert table.guarantee.str.contains("for each customer, with epsilon = 1.0").all()


def test_customer_0_protects_baskets(publish):
    assert "for each basket" in publish("sales.csv --customer 0").stdout


def test_rules_over_a_public_catalogue(publish, tmp_path):
    (tmp_path / "items.txt").write_text("TEA\nMILK\n")
    result = publish("sales.csv --items items.txt --min-confidence 0.6 --seed 1 -o rules.csv")
    assert "NOT PRIVATE" in result.stderr
    assert sorted(pd.read_csv("rules.csv").antecedents) == ['["MILK"]', '["TEA"]']


@pytest.mark.parametrize(
    "options", ["-o sales.csv", "-o x.pdf", "--epsilon 0", "--delta 0.5", "--min-confidence 2"]
)
def test_bad_options_are_refused_and_write_nothing(options, publish, tmp_path):
    before = (tmp_path / "sales.csv").read_bytes()
    assert publish(f"sales.csv {options}").exit_code == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
