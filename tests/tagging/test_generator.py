import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ppfm import InputError, read_tags
from ppfm.tagging.generator import PRESETS, generate_tags, habit, zipf
from ppfm_studies.statistics import describe, thin

FINGERPRINT = """
import hashlib
from ppfm.tagging.generator import PRESETS, generate_tags
for preset in PRESETS:
    tags = generate_tags(preset, users=40, seed=3)
    print(hashlib.sha256((tags.to_pandas().to_csv() + tags.friends.to_csv()).encode()).hexdigest())
"""


@pytest.fixture(scope="module")
def sites():
    return {preset: generate_tags(preset) for preset in PRESETS}


def test_the_hash_seed_changes_nothing(capsys):
    exec(FINGERPRINT, {})
    other = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    environment = os.environ | {"PYTHONHASHSEED": other}
    printed = subprocess.check_output([sys.executable, "-c", FINGERPRINT], env=environment)
    assert printed.decode().split() == capsys.readouterr().out.split()


def test_seeds_differ():
    one, other = (generate_tags(users=5, seed=seed).to_pandas() for seed in (0, 1))
    assert not one.equals(other)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("users", [1, 2, 3, 150])
def test_any_size_is_a_sound_folksonomy(preset, users, caplog):
    assert sum(PRESETS[preset].kind_shares) == pytest.approx(1)
    for seed in range(3):
        tags = generate_tags(preset, users, seed)
        frame = tags.to_pandas()
        assert len(tags.users) == users
        assert not frame.duplicated(["user", "resource", "tag"]).any()
        assert (frame.groupby(["user", "resource"])["time"].nunique() == 1).all()
        assert frame["tag"].str.fullmatch(r"[a-z0-9_-]+").all()
        assert tags.counts().get("friendships", 0) == len(tags.friends)
    assert not caplog.messages


def test_delicious_matches_the_published_archive(sites):
    published = {  # in the readme of hetrec2011-delicious-2k
        "users": 1867,
        "resources": 69_226,
        "tags": 53_388,
        "posts": 104_799,
        "assignments": 437_593,
        "friendships": 7668,
    }
    counts = sites["delicious"].counts()
    assert {name: counts[name] for name in published} == pytest.approx(published, rel=0.15)


@pytest.mark.parametrize("preset", PRESETS)
def test_tags_have_a_zipf_tail_and_every_kind(sites, preset):
    uses = sites[preset].to_pandas()["tag"].value_counts()
    ranks = np.geomspace(30, 10_000, 30).astype(int)
    assert -1.3 < np.polyfit(np.log(ranks), np.log(uses.to_numpy()[ranks]), 1)[0] < -0.8
    assert {"war", "election", "awesome", "todo", "2009", "china"} <= set(uses.index)
    assert len(uses.filter(regex=f"^{uses.index[0][:-1]}[a-z]$")) > 1  # the top tag, mistyped


def test_resources_and_places(sites):
    urls = sites["delicious"].to_pandas()["resource"]
    assert urls.str.fullmatch(r"http://www\.[a-z]+\.example/([a-z]+/\d+)?").all()
    photos = sites["flickr"].to_pandas()
    assert photos.groupby("resource")["user"].nunique().max() == 1
    beijing = photos[photos["resource"].str.startswith("beijing-")].dropna()
    assert len(beijing) > 100
    assert np.allclose(beijing[["latitude", "longitude"]], [39.9, 116.4], atol=0.2)


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_resemble_the_real_sets(sites, preset, real_data):
    friends = real_data / "tagging/delicious-friends.csv" if preset == "delicious" else None
    real = describe(read_tags(real_data / f"tagging/{preset}.csv.gz", friends))
    generated = thin(sites[preset], posts=0.8, min_uses=15) if friends else sites[preset]
    pd.testing.assert_series_equal(describe(generated)[real.index], real, rtol=0.35)


def test_zipf_follows_its_weights():
    ranks = zipf((np.arange(1100) + 0.5) / 1100, 3)
    assert np.bincount(ranks).tolist() == [600, 300, 200]


def test_habits_repeat_exactly_where_the_keys_do():
    draws = habit(np.random.default_rng(0), np.array([0, 1, 0, 1]), np.array([1, 0, 1, 1]))
    assert pd.factorize(draws)[0].tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    "arguments", [{"preset": "x"}, {"users": 0}, {"users": 2.5}, {"users": 10**9}, {"seed": -1}]
)
def test_bad_arguments(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        generate_tags(**arguments)
