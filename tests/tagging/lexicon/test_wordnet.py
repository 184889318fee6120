import nltk
import pytest

from ppfm.tagging.lexicon.meanings import Lexicon
from ppfm.tagging.lexicon.wordnet import EMOTIONS, is_noun, read, related

PARTS = ("noun", "verb", "adj", "adv")
NOUNS = len(read("data.noun"))


@pytest.fixture(scope="module")
def wordnet(tmp_path_factory):
    """nltk's reader, on a copy with LF endings: as installed, CRLF breaks the files' offsets."""

    class EnglishReader(nltk.corpus.reader.WordNetCorpusReader):
        def map_wn(self, version="wordnet"):
            """Other languages need this map, and building it needs a download."""

    folder = tmp_path_factory.mktemp("wordnet")
    names = [f"{kind}.{part}" for kind in ("data", "index") for part in PARTS]
    for name in ["lexnames", *names, *(f"{part}.exc" for part in PARTS)]:
        (folder / name).write_text(read(name), "utf-8", newline="\n")
    nltk.data.path.append(str(folder))
    with pytest.warns(UserWarning, match="multilingual"):
        return EnglishReader(str(folder), None)


def way_up(sense):
    parents = sense.hypernyms() + sense.instance_hypernyms()
    return [sense.name(), *(way_up(min(parents, key=lambda p: p.offset())) if parents else [])]


@pytest.mark.parametrize("word", ["war", "person", "guitar", "paris", "joy", "interaction"])
def test_paths_and_emotions_equal_a_walk_through_nltk(wordnet, word):
    own = way_up(wordnet.synsets(word, "n")[0])
    distances = {
        emotion: min(len(set(own) ^ set(way_up(s))) for s in wordnet.synsets(emotion, "n"))
        for emotion in EMOTIONS
    }
    (meaning,) = Lexicon().meanings([word])
    assert list(meaning.path) == own[::-1]
    assert list(meaning.emotions()) == [
        e for e in EMOTIONS if distances[e] == min(distances.values())
    ]


def neighbours(sense):
    """Its parent, or for an adjective its derivations, attributes and similar adjectives."""
    if sense.pos() == "n":
        return sorted(sense.hypernyms() + sense.instance_hypernyms(), key=lambda p: p.offset())[:1]
    forms = [form for lemma in sense.lemmas() for form in lemma.derivationally_related_forms()]
    joined = [form.synset() for form in forms] + sense.attributes() + sense.similar_tos()
    return [each for each in joined if each.pos() in "nas"]


def number(sense):
    offset = sense.offset()
    return offset if sense.pos() == "n" else offset + NOUNS


def test_an_adjective_is_joined_to_the_senses_that_nltk_finds(wordnet):
    for sense in wordnet.synsets("cold", "a") + wordnet.synsets("happy", "a"):
        assert set(related(number(sense), "+", "=", "&")) == set(map(number, neighbours(sense)))


def test_only_the_start_of_a_noun_is_a_noun():
    assert is_noun(181781)  # election
    assert not any(map(is_noun, [0, 181782, NOUNS + 1740, 99_999_999]))
