import nltk
import pytest

from ppfm.tagging.lexicon.meanings import Lexicon
from ppfm.tagging.lexicon.wordnet import EMOTIONS, dictionary, read

PARTS = ("noun", "verb", "adj", "adv")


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


def test_an_adjective_is_joined_to_the_senses_that_nltk_finds(wordnet):
    def number(sense):
        return dictionary().numbers["n" if sense.pos() == "n" else "a", f"{sense.offset():08}"]

    for sense in wordnet.synsets("cold", "a") + wordnet.synsets("happy", "a"):
        forms = [form for lemma in sense.lemmas() for form in lemma.derivationally_related_forms()]
        related = [form.synset() for form in forms] + sense.attributes() + sense.similar_tos()
        expected = {number(each) for each in related if each.pos() in "nas"}
        assert set(dictionary()._related(number(sense), "+", "=", "&")) == expected
