from types import SimpleNamespace

import pytest

from ppfm.files import cache_folder
from ppfm.tagging.lexicon.meanings import Lexicon
from ppfm.tagging.lexicon.wordnet import load_tables, wordnet
from ppfm.tagging.lexicon.words import EMOTIONS


def way_up(sense):
    parents = sense.hypernyms() + sense.instance_hypernyms()
    return [sense.name(), *(way_up(min(parents, key=lambda p: p.offset())) if parents else [])]


@pytest.mark.parametrize("word", ["war", "person", "guitar", "paris", "joy", "interaction"])
def test_paths_and_emotions_equal_a_walk_through_nltk(word):
    own = way_up(wordnet().synsets(word, "n")[0])
    distances = {
        emotion: min(len(set(own) ^ set(way_up(s))) for s in wordnet().synsets(emotion, "n"))
        for emotion in EMOTIONS
    }
    (meaning,) = Lexicon().meanings([word])
    assert list(meaning.path) == own[::-1]
    assert list(meaning.emotions()) == [
        e for e in EMOTIONS if distances[e] == min(distances.values())
    ]


def test_a_damaged_cache_is_rebuilt_and_a_sound_one_is_used(tmp_path, monkeypatch):
    tables, builds = tuple(table[:5] for table in load_tables()), []
    monkeypatch.setenv("PPFM_CACHE", str(tmp_path))
    home = "ppfm.tagging.lexicon.wordnet"
    monkeypatch.setattr(f"{home}.wordnet", lambda: SimpleNamespace(all_synsets=lambda part: []))
    monkeypatch.setattr(f"{home}._sense_table", lambda senses: builds.append(1) or tables[0])
    monkeypatch.setattr(f"{home}._word_table", lambda senses: tables[1])
    assert load_tables() == load_tables() == tables
    assert len(builds) == 1
    next(cache_folder("lexicon").iterdir()).write_bytes(b"damaged")
    assert load_tables() == tables
    assert len(builds) == 2
