import gzip

import pytest

from ppfm import InputError
from ppfm.tagging.lexicon.meanings import Lexicon


def meaning(tag, lexicon=None):
    return (lexicon or Lexicon()).meanings([tag])[0]


@pytest.mark.parametrize(
    ("word", "spellings"),
    [
        ("photography", ["Photography", "photgraphy", "photograhpy", "photoggraphy"]),
        ("new_york_city", ["NYC", "New York City", "new-york-city", "newyorkcity"]),
        ("child", ["children"]),
        ("library", ["libraries", "LIBRARY", "lib"]),
        ("cafe", ["Café"]),
    ],
)
def test_spellings_share_a_normal_form(word, spellings):
    assert {meaning(tag).word for tag in spellings} == {word}


@pytest.mark.parametrize(
    ("tag", "kind", "its_class"),
    [
        ("guitar", "content", "stringed_instrument.n.01"),
        ("female vocalists", "content", "singer.n.01"),
        ("webdesign", "content", "design.n.01"),
        ("paris", "context", "national_capital.n.01"),
        (2012, "context", "year.n.01"),
        ("awesome", "subjective", "opinion"),
        ("cool_stuff", "subjective", "opinion"),
        ("colourful", "subjective", "quality"),
        ("mystuff", "organisational", "self-reference"),
        ("toread", "organisational", "task"),
        ("to_buy", "organisational", "task"),
        ("download", "organisational", "action"),
        ("xkcd", "content", "unknown"),
        ("瀑布", "content", "unknown"),
        ("!!", "content", "unknown"),
        ("x" * 100_000, "content", "unknown"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_kinds_and_classes(tag, kind, its_class):
    assert (meaning(tag).kind, meaning(tag).class_at(1)) == (kind, its_class)


def test_aliases_share_a_class_and_climbing_stops_at_the_root():
    assert meaning("car").class_at(0) == meaning("automobile").class_at(0) == "car.n.01"
    assert meaning("car").class_at(99) == "entity.n.01"


def test_glad_is_a_flower_only_by_noun_senses():
    assert meaning("gladiolus").emotions("noun") == ("glad",)
    assert "glad" not in meaning("gladiolus").emotions("feeling")
    assert meaning("gladness").emotions("feeling") == ("glad",)


def test_a_meaning_does_not_depend_on_the_other_tags():
    tags = ["photgraphy", "web design", "webdesign", "WebDesign", "librery", "cats"]
    assert Lexicon().meanings(tags) == [meaning(tag) for tag in tags]


YAGO = """\
\t<yagoTheme_yagoTypes>\t<hasGloss>\t"a gloss"
<id_1>\t<Radiohead>\trdfs:label\t"Radiohead"@eng
<id_2>\t<A_(album)>\trdfs:label\t"Radiohead"@eng
<id_3>\t<War_(band)>\trdfs:label\t"War"@eng
<id_4>\t<Loop>\trdfs:label\t"zzqqzz"@eng
<id_5>\t<Radiohead>\trdf:type\t<wikicat_English_bands>\t
<id_6>\t<A_(album)>\trdf:type\t<wordnet_election_100181781>
<id_7>\t<War_(band)>\trdf:type\t<wikicat_English_bands>
<id_8>\t<wikicat_English_bands>\trdfs:subClassOf\t<wordnet_rock_group_108250501>
<id_9>\t<Loop>\trdf:type\t<circle>
<id_10>\t<circle>\trdfs:subClassOf\t<circle>
"""


def test_yago_adds_names_under_wordnet(tmp_path):
    (tmp_path / "yago.tsv.gz").write_bytes(gzip.compress(YAGO.replace("\n", "\r\n").encode()))
    band, war, loop = Lexicon(tmp_path / "yago.tsv.gz").meanings(["radiohead", "war", "zzqqzz"])
    assert [band.class_at(steps) for steps in range(4)] == [
        "<Radiohead>",
        "<wikicat_English_bands>",
        "rock_group.n.01",
        "dance_band.n.01",
    ]
    assert band.emotions() == meaning("rock group").emotions()
    assert war == meaning("war")
    assert loop.class_at(1) == "unknown"


def test_bad_yago_files_are_named(tmp_path):
    (tmp_path / "other.csv").write_text("a,b,c\n")
    for name, message in [("other.csv", "No rdfs:label row"), ("missing.tsv", "Cannot read")]:
        with pytest.raises(InputError, match=f"{message}.*{name}"):
            meaning("radiohead", Lexicon(tmp_path / name))
