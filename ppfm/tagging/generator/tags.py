"""Invented tags: what each post is tagged with, and how its user spells it."""

import numpy as np
import pandas as pd

from ppfm.tagging.generator.draws import firsts, groups, propensity, shared, zipf
from ppfm.tagging.generator.people import People
from ppfm.tagging.generator.presets import Site
from ppfm.tagging.generator.vocabulary import (
    CAMERAS,
    ORGANISATIONAL,
    SUBJECTIVE,
    TOPIC_WORDS,
    TOPICS,
    vocabulary,
)

KINDS = (
    "topic",
    "jargon",
    "general",
    "place",
    "year",
    "camera",
    "subjective",
    "organisational",
    "private",
)
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_MOST_TAGS = 120


def draw_tags(
    site: Site, people: People, posts: pd.DataFrame, rng: np.random.Generator
) -> tuple[np.ndarray, pd.Series]:
    """The assignments: for each, its row in `posts` and its tag."""
    user, session = posts["user"].to_numpy(), posts["session"].to_numpy()
    copying = propensity(rng, site.copying, len(people))[user]
    fresh = (np.diff(session, prepend=-1) > 0) | (rng.random(len(posts)) >= copying)
    typical = rng.lognormal(np.log(site.tags_median), site.tags_user_spread, len(people))
    typical *= people.posts**site.tags_growth
    counts = typical[user[fresh]] * rng.lognormal(0, site.tags_post_spread, fresh.sum())
    counts = np.clip(np.round(counts), 1, _MOST_TAGS).astype(np.int64)

    # A tag set is written once, and then given to each post that copies it.
    tag_set = np.repeat(np.arange(len(counts)), counts)
    about = posts.drop(columns="resource").take(np.flatnonzero(fresh)[tag_set])
    codes, texts = pd.factorize(_Tagger(site, len(people), rng).write(about))
    written = pd.DataFrame({"set": tag_set, "tag": codes}).drop_duplicates()
    given = pd.DataFrame({"set": np.cumsum(fresh) - 1, "post": np.arange(len(posts))})
    given = given.merge(written).sort_values("post", kind="stable")
    return given["post"].to_numpy(), pd.Series(texts).take(given["tag"].to_numpy())


class _Tagger:
    """Each method named in KINDS writes one tag of its kind for each row of `about`."""

    def __init__(self, site: Site, users: int, rng: np.random.Generator) -> None:
        self.site, self.rng, self.words = site, rng, vocabulary()
        shares = 15 * np.array([site.kinds.get(kind, 0) for kind in KINDS])
        self.mix = rng.dirichlet(shares, users).cumsum(axis=1)
        self.joiner = rng.choice(np.array(["", "_", "-"], object), users, p=[0.8, 0.12, 0.08])
        self.plurals = propensity(rng, 0.1, users)
        self.slips = propensity(rng, site.misspelling, users, alike=30)

    def write(self, about: pd.DataFrame) -> np.ndarray:
        user = about["user"].to_numpy()
        draw, kinds = self.rng.random(len(user)), np.zeros(len(user), np.int8)
        for bound in self.mix.T[:-1]:
            kinds += draw > bound[user]
        tags = np.empty(len(user), object)
        for number, kind in enumerate(KINDS):
            tags[kinds == number] = getattr(self, kind)(about[kinds == number])
        slips = np.flatnonzero(self.rng.random(len(user)) < self.slips[user])
        draws = self.rng.random((len(slips), 2)).tolist()
        tags[slips] = [misspell(tag, *two) for tag, two in zip(tags[slips], draws, strict=True)]
        return tags

    def topic(self, about: pd.DataFrame) -> np.ndarray:
        """A word that the resource suggests to everyone, or one of the user's own for the topic."""
        site, rng, user = self.site, self.rng, about["user"].to_numpy()
        suggested = rng.random(len(about)) < site.from_resource
        topic = about["topic"].to_numpy()
        if site.photos:  # a landmark looks the same whatever its visitor's interests
            seen = zipf(shared(rng, about["subject"].to_numpy()), TOPICS, head=2)
            topic = np.where(suggested, seen, topic)
        slot = rng.geometric(1 / site.repertoire, len(about))
        idea = groups(suggested, np.where(suggested, about["subject"], user), topic, slot)

        new = firsts(idea)
        ranks = zipf(rng.random((2, len(new))), TOPIC_WORDS, site.topic_skew, head=2)
        word, second = self.words.topics[topic[new], ranks][:, idea]
        joined = ((rng.random(len(new)) < site.compounds) & (ranks[0] != ranks[1]))[idea]
        word[joined] += self.joiner[user[joined]] + second[joined]
        plural = ~joined & (shared(rng, user, topic, ranks[0][idea]) < self.plurals[user])
        word[plural] = [pluralise(each) for each in word[plural]]
        return word

    def jargon(self, about: pd.DataFrame) -> np.ndarray:
        """A topic's products and brands, which no dictionary has."""
        rank = zipf(self.rng.random(len(about)), 200, 1.7, head=1.5)
        return _coin(shared(self.rng, about["topic"].to_numpy(), rank))

    def general(self, about: pd.DataFrame) -> np.ndarray:
        words = self.words.general
        return words[zipf(self._habit(about, self.site.general_words), len(words), 1.2, head=7)]

    def place(self, about: pd.DataFrame) -> np.ndarray:
        """The city, its country, or one of the local names that no dictionary has."""
        city = about["city"].to_numpy()
        rank = zipf(self.rng.random(len(about)), 5000, 1.45, head=2)
        local = rank >= 2
        tags = self.words.cities[["name", "country"]].to_numpy(object)[city, np.minimum(rank, 1)]
        tags[local] = _coin(shared(self.rng, city[local], rank[local]))
        return tags

    def year(self, about: pd.DataFrame) -> np.ndarray:
        return about["time"].dt.year.astype(str).to_numpy(object)

    def camera(self, about: pd.DataFrame) -> np.ndarray:
        return self._favourites(about, CAMERAS, 1.2)

    def subjective(self, about: pd.DataFrame) -> np.ndarray:
        return self._favourites(about, SUBJECTIVE, 4)

    def organisational(self, about: pd.DataFrame) -> np.ndarray:
        return self._favourites(about, ORGANISATIONAL, 2)

    def private(self, about: pd.DataFrame) -> np.ndarray:
        """A name that means something to its user alone: a project, a pet, a trip."""
        return _coin(self._habit(about, self.site.private_names))

    def _favourites(self, about: pd.DataFrame, listed: str, repertoire: float) -> np.ndarray:
        words = np.array(listed.split(), object)
        return words[zipf(self._habit(about, repertoire), len(words), head=2)]

    def _habit(self, about: pd.DataFrame, repertoire: float) -> np.ndarray:
        """Quantiles, of which each user repeats about `repertoire`."""
        slot = self.rng.geometric(1 / repertoire, len(about))
        return shared(self.rng, about["user"].to_numpy(), slot)


def _coin(quantiles: np.ndarray) -> np.ndarray:
    """A made-up word of four syllables for each quantile."""
    shape = (len(_SYLLABLES),) * 4
    digits = np.unravel_index((quantiles * np.prod(shape)).astype(np.int64), shape)
    return np.array(_SYLLABLES, object)[np.array(digits)].sum(axis=0)


def pluralise(word: str) -> str:
    """
    >>> [pluralise(word) for word in ("tool", "church", "city", "day", "news")]
    ['tools', 'churches', 'cities', 'days', 'news']
    """
    if word.endswith(("ss", "x", "ch", "sh")):
        return word + "es"
    if word.endswith("y") and word[-2] not in "aeiou":
        return word[:-1] + "ies"
    return word if word.endswith("s") else word + "s"


def misspell(word: str, how: float, where: float) -> str:
    """Drop, double or swap a letter after the first. `how` and `where` are in [0, 1).

    >>> [misspell("election", how, 0.5) for how in (0.1, 0.5, 0.9)]
    ['elecion', 'electtion', 'eleciton']
    """
    if len(word) < 5:
        return word
    at = 1 + int(where * (len(word) - 2))
    one, other = word[at], word[at + 1]
    return word[:at] + (other, one + one + other, other + one)[int(how * 3)] + word[at + 2 :]
