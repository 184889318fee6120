"""Generated folksonomies, shaped like Delicious and Flickr. No real person is in them.

People belong to circles of friends, who share an interest and a home. Each posts in sessions: one
sitting on one topic, in one place. docs/tag-data.md compares the result with the real sites.
"""

import pandas as pd

from ppfm.errors import InputError, one_of, random_source, whole_number
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.generator.people import draw_friends, draw_people
from ppfm.tagging.generator.posts import draw_posts
from ppfm.tagging.generator.presets import PRESETS
from ppfm.tagging.generator.tags import draw_tags

__all__ = ["MAX_USERS", "PRESETS", "generate_tags"]

MAX_USERS = 100_000


def generate_tags(preset: str = "delicious", users: int | None = None, seed: int = 0) -> Folksonomy:
    """A folksonomy of `users` invented people; by default as many as the real set has.

    "delicious" has shared URLs, times and friendships. "flickr" has a `landmark/photo` path for
    each photo, times, places and friendships. The same arguments give the same rows.

    >>> len(generate_tags("flickr", users=50).users)
    50
    """
    site = PRESETS[one_of(preset, "preset", PRESETS)]
    users = site.users if users is None else whole_number(users, "users")
    if users > MAX_USERS:
        raise InputError(f"users={users:,} is past the generator's limit of {MAX_USERS:,}.")

    for_people, for_friends, for_posts, for_tags = random_source(seed).spawn(4)
    people = draw_people(site, users, for_people)
    posts = draw_posts(site, people, for_posts)
    post, tags = draw_tags(site, people, posts, for_tags)

    names = pd.Series([f"u{number}" for number in range(users)]).array
    frame = posts.filter(["resource", "time", "latitude", "longitude"]).take(post)
    frame = frame.assign(user=names.take(posts["user"].to_numpy()[post]), tag=tags.array)
    one, other = draw_friends(site, people, for_friends)
    return Folksonomy(frame, pd.DataFrame({"user": names.take(one), "friend": names.take(other)}))
