from hypothesis import example, given, settings
from hypothesis import strategies as st
from nltk import edit_distance

from ppfm.tagging.lexicon.wordnet import correct, spellings


@st.composite
def mistyped(draw):
    """A word with up to two letters replaced by up to two others."""
    word = draw(st.sampled_from(["zoo", "zone", "zero", "zeal", "zinc", "zebra", "zombie"]))
    at = draw(st.integers(1, len(word)))
    return word[:at] + draw(st.text("aeno", max_size=2)) + word[at + draw(st.integers(0, 2)) :]


@settings(max_examples=60)
@given(mistyped())
@example("zbera")
def test_a_correction_equals_a_search_of_every_word(typo):
    words = (key for key, word in spellings().items() if key[0] == "z" and key == word)
    near = (word for word in words if edit_distance(typo, word, transpositions=True) <= 1)
    assert correct(typo) == next(near, None)
