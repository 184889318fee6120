from hypothesis import given
from hypothesis import strategies as st
from nltk import edit_distance

from ppfm.tagging.lexicon.wordnet import corrections, one_edit_apart

words = st.text("abc", min_size=1, max_size=5)


def slip(first, second):
    return edit_distance(first, second, transpositions=True) == 1


@given(words, words)
def test_one_edit_is_a_damerau_distance_of_one(first, second):
    assert one_edit_apart(first, second) == slip(first, second)


@given(st.lists(words, max_size=10), st.lists(words, min_size=1, max_size=20))
def test_corrections_equal_a_search_of_every_word(unknown, known):
    near = {text: [w for w in known if w[0] == text[0] and slip(text, w)] for text in unknown}
    assert corrections(unknown, known) == {text: found[0] for text, found in near.items() if found}
