import csv
import json
import re
import stat
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppfm
from ppfm.tagging import linking
from ppfm.tagging.arrays import rate_interval
from ppfm.tagging.audit import COVERAGE, percent, with_interval
from ppfm.tagging.exposure import MEASURES
from ppfm.tagging.generator import generate_tags
from ppfm_studies import audit_figures


def folksonomy(rows, friends=None):
    return ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag"]), friends)


@pytest.fixture(scope="module")
def tags():
    return generate_tags("flickr", 120)


@pytest.fixture(scope="module")
def release(tags):
    return ppfm.protect(tags, k=3, seed=0)


@pytest.fixture(scope="module")
def audit(tags, release):
    return ppfm.audit(tags, release, 0, targets=40)


@pytest.fixture
def quick(monkeypatch):
    """Only SSIB learns, where the test is not about the attacks."""
    monkeypatch.setattr(linking, "ATTACKS", {"ssib": linking.ATTACKS["ssib"]})


def test_the_headline_is_the_worst_of_every_attack(audit):
    every = audit.results.query("group == 'everybody' and posts_known == 0")
    assert {"learned linker", "STBUI", "SSIB", "exact match", "published interests"} <= set(
        every["attack"]
    )
    assert len(audit.risk) == 2 * len(MEASURES)
    for (version, measure), value in audit.risk["value"].items():
        rows = (every["version"] == version) & (every["measure"] == measure)
        assert value == every["value"][rows].max()


def test_every_rate_has_an_interval_and_a_chance_level(audit):
    rates = audit.results
    assert ((rates.low >= 0) & (rates.low <= rates.value) & (rates.low < rates.high)).all()
    assert ((rates.value <= rates.high + 1e-9) & (rates.high <= 1)).all()
    assert ((rates.chance >= 0) & (rates.chance <= 1 + 1e-9)).all()


@pytest.mark.parametrize(("hits", "users"), [(0, 7), (3, 10), (40, 40)])
def test_intervals_are_the_exact_binomial_ones(hits, users):
    expected = stats.binomtest(hits, users).proportion_ci()
    assert rate_interval(np.array(hits / users), np.array(users)) == pytest.approx(tuple(expected))


def test_the_right_account_gives_each_persons_share_of_its_posts(audit, release):
    posts = release.origin.assign(account=release.tags.to_pandas().user).drop_duplicates()
    shares = pd.Series(
        {u: (posts.user[posts.account == own] == u).mean() for u, own in release.accounts.items()}
    )
    found = audit.users.loc["protected", "handed"].dropna()
    assert found.to_dict() == pytest.approx(shares.to_dict())
    groups = audit.worst("knows", "group")["value"]["protected", "handed", "the account"]
    assert groups["everybody"] == pytest.approx(shares.mean())
    assert groups["worst tenth"] == pytest.approx(shares.nlargest(-(-len(shares) // 10)).mean())


def test_being_in_the_release_gives_less_away_than_being_in_the_log(audit):
    assert audit.inference["users"].tolist() == [12, 12]
    assert audit.inference["excess"]["protected"] < audit.inference["excess"]["unprotected"]


@pytest.mark.parametrize(
    ("account", "post", "post_handed", "high", "words"),
    [
        (0.1, 0.15, 0.05, 0.19, ["These attacks do not", "15% of", "limit of 20%."]),
        (0.1, 0.15, 0.05, 0.3, ["It is not certain", "could be 30%"]),
        (0.1, 0.21, 0.9, 1, ["Do not publish", "21% of", "larger k"]),
        (0.7, 0.1, 1, 1, ["Do not publish", "70% of"]),
        (0.1, 0.1, 0.9, 1, ["Do not publish", "90% of"]),
    ],
)
def test_the_verdict_goes_by_the_worst_exposure(audit, account, post, post_handed, high, words):
    rates = {"account": account, "post": post, "post_handed": post_handed}
    values = audit.results["measure"].astype(str).map(rates).fillna(1)
    verdict = replace(audit, results=audit.results.assign(value=values, low=0, high=high)).verdict()
    assert verdict.startswith(words[0]) and all(each in verdict for each in words)
    assert ". " not in verdict


def test_neither_an_average_nor_a_surer_measure_hides_a_risk(audit):
    calm = audit.results.assign(value=0.1, low=0.05, high=0.15)
    for rows, rates, words in (
        (calm.measure == "post", (0.02, 0, 0.7), "could be 70%"),
        (calm.group == "10 or more posts", (0.6, 0.5, 0.7), "Do not publish.*60%.*10 or more"),
        (calm.group == "10 or more posts", (0.3, 0.1, 0.7), "do not re-identify"),
        (calm.group == "worst tenth", (0.6, 0.5, 0.7), "do not re-identify"),
    ):
        results = calm.copy()
        results.loc[rows, ["value", "low", "high"]] = rates
        assert re.search(words, replace(audit, results=results).verdict())


def test_names_and_tokens_are_counted_as_a_reader_would(quick):
    random = np.random.default_rng(0)
    rows = [(u, f"r{r}", random.integers(9)) for u in range(40) for r in (0, 1 + u % 5, 9 + u)]
    audit = ppfm.audit(tags := folksonomy(rows), release := ppfm.protect(tags, k=3, seed=0), 0)
    posts = release.tags.to_pandas()
    named = posts.resource.str.startswith("r")
    alone = named & ~posts.duplicated(["resource", "tag"], keep=False)
    assert f"In {percent(1 - named.mean())} of the posts" in audit.notes[1]
    assert named.any() and not alone.any()
    assert posts.resource.nunique() > release.kept.loc["resources", "after"] == 46


def test_the_cost_is_whole_and_comes_first_if_little_is_left(audit, tags, release):
    cost = audit.summary()[-1]
    assert f"{percent(len(release.tags) / len(tags))} of the assignments" in cost
    assert all(each in cost for each in ("distinct tags", "0% of the friendships", "pair utility"))
    assert "false tags" not in cost
    doubled = audit.kept.assign(after=audit.kept["before"] * 2)
    assert "false tags" in replace(audit, kept=doubled).summary()[-1]
    for share, first in ((0.9, audit.verdict()), (0.05, "Little of the data survives")):
        kept = audit.kept.assign(after=audit.kept["before"] * share)
        assert replace(audit, kept=kept).summary()[0].startswith(first)


@pytest.mark.parametrize(
    ("rates", "text"),
    [((1, 0.9994, 1), "100% (99.9% to 100%)"), ((0.9995, 0.9993, 0.9997), "99.9%")],
)
def test_no_interval_has_the_same_figure_at_both_ends(rates, text):
    assert with_interval(pd.Series(rates, ["value", "low", "high"])) == text


def test_tokens_are_not_known_beforehand_but_original_names_are(audit):
    by_resource = audit.worst("clue")["value"].xs(("hit", "resources"), level=[1, 2])
    assert by_resource["unprotected"] == 1
    assert by_resource["protected"] < 0.2


def test_the_release_is_attacked_with_either_training(audit):
    trained = audit.worst("trained_on").loc["protected"].loc["hit"]
    assert set(trained.index) == {"nothing", "original", "release"}
    assert audit.utility.index.tolist() == ["posts", "pair", "personal"]


def test_everybody_is_accounted_for_and_the_unassessed_are_not_called_safe(audit, tags, release):
    assert audit.coverage.sum().tolist() == [120, 120]
    assert audit.coverage.loc["nothing published", "protected"] == 120 - len(release.accounts)
    posts = tags.to_pandas().groupby("user")["resource"].nunique()
    assert audit.coverage["unprotected"].tolist() == [
        40,
        (posts > 1).sum() - 40,
        (posts == 1).sum(),
        0,
    ]
    users = audit.users.loc["unprotected"]
    assert users["post"].isna().equals(users["assessed"] != COVERAGE[0])
    assert users["hit"].notna().all()


def test_only_the_private_table_names_anybody(audit):
    shown = repr(audit) + audit.results.to_csv()
    words = set(pd.Series([shown]).str.findall(r"\w+")[0])
    assert words.isdisjoint(audit.users.index.unique("user"))


def test_the_plot_shows_the_figures(audit):
    figure = audit.plot()
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == pytest.approx((100 * audit.risk["value"]).tolist())
    plt.close(figure)


def test_editing_tags_is_not_mistaken_for_safety(tags, quick):
    audit = ppfm.audit(tags, "suppression", 0, brief=True, sigma=0.9)
    assert audit.versions == ["protected"]
    assert audit.risk["value"]["protected", "account"] > 0.95
    assert "Do not publish this release by suppression (sigma = 0.9)" in audit.headline()
    assert audit.verdict().endswith("try pooling, the default method.")


def test_renaming_does_not_hide_friendships(quick):
    circles = [(a, b) for a in range(120) for b in range(a) if a // 12 == b // 12]
    tags = folksonomy([(u, f"{u}-{p}", "same") for u in range(120) for p in range(4)], circles)
    found = ppfm.audit(tags, "suppression", 0, sigma=0.1).worst("clue")
    for version in ("unprotected", "protected"):
        rate = found.loc[(version, "top5", "friends")]
        assert rate["low"] > 3 * rate["chance"]


def test_more_known_posts_find_more_people_and_a_seed_repeats(quick):
    tags = generate_tags("delicious", 70)
    audit = ppfm.audit(tags, seed=1)
    curve = audit.worst("knows", "posts_known").loc[("unprotected", "hit", "other posts")]
    assert curve["users"].nunique() == 1
    assert curve["value"].iloc[0] < curve["low"].iloc[-1]
    pd.testing.assert_frame_equal(audit.results, ppfm.audit(tags, seed=1).results)


@pytest.mark.parametrize(
    "rows",
    [
        [(1, 1, 1)],
        [(u, u, "a") for u in range(5)],
        [(u, r, t) for u in (1, "1", (1, 2)) for r in (1, f"x{u}") for t in (2012, f"={u!r}")],
    ],
)
def test_tiny_data_gets_a_whole_report_and_no_false_comfort(rows):
    audit = ppfm.audit(folksonomy(rows, friends=[]), seed=0)
    assert audit.risk["value"]["unprotected", "account"] == 1
    assert "upper end" in audit.notes[-1]
    assert audit.headline().startswith("Do not publish this data as it is")
    assert audit_figures.breakdown(audit, "group", "account").iloc[0, 0].startswith("100%")
    plt.close(audit.plot())


def test_the_private_table_is_private_and_holds_no_formula(tmp_path, quick):
    nasty = ["=1+1", "@SUM(A1)", "x;=2", '"\n-3', "a\rb"]
    rows = [(text, p, tag) for text in nasty for p in range(2) for tag in (text, "common")]
    ppfm.audit(folksonomy(rows), seed=0).save_users(path := tmp_path / "users.csv")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for separator in ",;":
        with path.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    telling = pd.read_csv(path)["telling_tags"].map(json.loads)
    assert telling.tolist() == [[text, "common"] for text in nasty]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"protection": "pooled"}, "Choose from"),
        ({"protection": 3}, "Choose from"),
        ({"k": 5}, "only be set for a method"),
        ({"targets": 0}, "targets must be"),
    ],
)
def test_bad_arguments_are_refused(tags, arguments, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.audit(tags, **arguments)
