"""Invented posts: when, where, on which topic and of which resource."""

import numpy as np
import pandas as pd

from ppfm.tagging.generator.draws import firsts, groups, propensity, shared, zipf
from ppfm.tagging.generator.people import INTERESTS, People
from ppfm.tagging.generator.presets import Site
from ppfm.tagging.generator.vocabulary import CITIES, TOPIC_WORDS, TOPICS, vocabulary

_DAY = 86_400
_AT_HOME = 0.3
_LANDMARKS_OF_A_CITY = 2
_GEOTAGGERS = 0.73


def draw_posts(site: Site, people: People, rng: np.random.Generator) -> pd.DataFrame:
    """One row a post, a user's together and a session's together.

    Beside the public columns are `session`, `topic`, `city` and `subject`: a number for what the
    post is about, which is its URL or its landmark.
    """
    user = np.repeat(np.arange(len(people)), people.posts)
    starts = (np.diff(user, prepend=-1) > 0) | (rng.random(len(user)) < 1 / site.session_posts)
    session, owner = np.cumsum(starts) - 1, user[starts]

    topic = people.interests[owner, zipf(rng.random(len(owner)), INTERESTS, 0.8)]
    away = zipf(rng.random(len(owner)), CITIES, head=3)
    city = np.where(rng.random(len(owner)) < _AT_HOME, people.home[owner], away)
    posts = pd.DataFrame(
        {"user": user, "session": session, "topic": topic[session], "city": city[session]}
    )
    posts["time"] = _times(site, len(people), owner, session, rng)
    if site.photos:
        return _with_photos(posts, len(people), rng)
    posts = _with_urls(posts, people, rng)
    return posts.drop_duplicates(["user", "resource"], ignore_index=True)


def _times(
    site: Site, users: int, owner: np.ndarray, session: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each user is active for a stretch of the site's years, around a favourite hour."""
    first, end = (
        np.datetime64(f"{year}-01-01").astype(np.int64)
        for year in (site.years[0], site.years[1] + 1)
    )
    length = (end - first) * rng.beta(1, 2, users)
    begin = first + (end - first - length) * rng.random(users)
    day = (begin[owner] + length[owner] * rng.random(len(owner))).astype(np.int64)
    saturday = day - (day + 3) % 7 + 5  # day 0 was a Thursday
    moved = rng.random(len(owner)) < site.weekend
    day = np.where(moved, saturday + rng.integers(2, size=len(owner)), day)
    hour = rng.normal(rng.normal(site.peak_hour, 2.5, users)[owner], 3) % 24
    elapsed = np.cumsum(np.ceil(rng.exponential(300, len(session))))
    elapsed -= elapsed[firsts(session)][session]
    return ((day * _DAY + hour * 3600)[session] + elapsed).astype(np.int64).astype("datetime64[s]")


def _with_urls(posts: pd.DataFrame, people: People, rng: np.random.Generator) -> pd.DataFrame:
    """Hosts and their pages are Zipfian within a topic. Users and circles return to a few hosts."""
    size, user, topic = len(posts), posts["user"].to_numpy(), posts["topic"].to_numpy()
    source, slot = rng.random(size), rng.geometric(0.3, size)
    quantile = np.select(
        [source < 0.2, source < 0.4],
        [shared(rng, user, topic, slot), shared(rng, people.circle[user], topic, slot)],
        rng.random(size),
    )
    host = zipf(quantile, TOPIC_WORDS**2, 1.15, head=6)
    page = zipf(rng.random(size), 1000, 1.7)
    subject = groups(topic, host, page)

    new = firsts(subject)
    words, row = vocabulary().topics, topic[new]
    name = words[row, host[new] % TOPIC_WORDS] + words[(row + 1) % TOPICS, host[new] // TOPIC_WORDS]
    paths = [
        f"{section}/{number}" if number else ""
        for section, number in zip(words[row, page[new] % 5], page[new].tolist(), strict=True)
    ]
    # The top-level domain .example is reserved, so no address leads anywhere.
    urls = pd.Series("http://www." + name + ".example/" + np.array(paths, object))
    return posts.assign(subject=subject, resource=urls.array.take(subject))


def _with_photos(posts: pd.DataFrame, users: int, rng: np.random.Generator) -> pd.DataFrame:
    """A session is spent at one landmark. Most people record the place always, or never."""
    session, cities = posts["session"].to_numpy(), vocabulary().cities
    landmark = posts["city"].to_numpy() * _LANDMARKS_OF_A_CITY
    landmark = landmark + zipf(shared(rng, session), _LANDMARKS_OF_A_CITY)
    city = np.repeat(np.arange(CITIES), _LANDMARKS_OF_A_CITY)
    names = cities["name"].to_numpy(object)[city] + "-" + vocabulary().general[: len(city)]
    numbers = rng.permutation(len(posts))  # in order, they would give the owner away
    paths = [f"{name}/{number}" for name, number in zip(names[landmark], numbers, strict=True)]

    spots = cities[["latitude", "longitude"]].to_numpy()[city] + rng.normal(0, 0.03, (len(city), 2))
    places = np.round(spots[landmark] + rng.normal(0, 0.001, (len(posts), 2)), 3)
    geotagging = propensity(rng, _GEOTAGGERS, users, alike=0.1)[posts["user"]]
    places[shared(rng, session) >= geotagging] = np.nan
    return posts.assign(
        subject=landmark, resource=paths, latitude=places[:, 0], longitude=places[:, 1]
    )
