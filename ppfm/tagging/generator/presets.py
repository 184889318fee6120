"""The two sites' parameters, fitted to the statistics in docs/tag-data.md and to nothing else."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Site:
    users: int
    photos: bool  # each resource is its owner's photo of a place, not a URL that others can post
    years: tuple[int, int]  # the first and the last
    # Quantile → posts of a user, interpolated on a logarithmic scale.
    posts: dict[float, float]
    # Log-normal: a user's typical number of tags in a post, and its spread over users and posts.
    tags_median: float
    tags_growth: float  # the median is multiplied by a user's number of posts to this power
    tags_user_spread: float
    tags_post_spread: float
    session_posts: float  # the mean, for a user with many posts
    copying: float  # chance that a post takes the tags of the one before it in its session
    kinds: dict[str, float]  # the mean share of each of `tags.KINDS`
    topic_skew: float  # Zipf exponent of a topic's words
    repertoire: float  # how many words of a topic a user keeps coming back to
    general_words: float  # the same for words of no topic
    private_names: float  # and for names of the user's own
    from_resource: float  # share of topic words that the resource suggests, not the user's habit
    compounds: float  # share of topic words joined to a second one
    misspelling: float
    peak_hour: float
    weekend: float  # chance that a session moves to the nearest weekend
    circle: float  # the mean size of a circle of friends
    closeness: float  # chance that two typical members of a circle are friends
    distant_friends: float  # the mean number of friends outside it


PRESETS = {
    "delicious": Site(
        users=1867,
        photos=False,
        years=(2007, 2010),
        posts={0: 1, 0.04: 4, 0.1: 13, 0.25: 43, 0.5: 64, 0.75: 76, 0.9: 84, 1: 100},
        tags_median=3.8,
        tags_growth=0.0,
        tags_user_spread=0.5,
        tags_post_spread=0.45,
        session_posts=2.0,
        copying=0.26,
        kinds={
            "topic": 0.49,
            "jargon": 0.16,
            "general": 0.245,
            "place": 0.015,
            "year": 0.01,
            "subjective": 0.035,
            "organisational": 0.03,
            "private": 0.015,
        },
        topic_skew=1.2,
        repertoire=11,
        general_words=40,
        private_names=12,
        from_resource=0.6,
        compounds=0.24,
        misspelling=0.02,
        peak_hour=16,
        weekend=0.0,
        circle=12,
        closeness=0.33,
        distant_friends=1.3,
    ),
    "flickr": Site(
        users=6533,
        photos=True,
        years=(2006, 2012),
        posts={0: 1, 0.4: 1.5, 0.5: 2, 0.75: 6, 0.9: 16, 0.97: 38, 0.99: 81, 0.999: 300, 1: 726},
        tags_median=5.5,
        tags_growth=0.17,
        tags_user_spread=0.8,
        tags_post_spread=0.35,
        session_posts=8.0,
        copying=0.74,
        kinds={
            "topic": 0.24,
            "general": 0.20,
            "place": 0.38,
            "year": 0.015,
            "camera": 0.025,
            "subjective": 0.03,
            "organisational": 0.01,
            "private": 0.10,
        },
        topic_skew=1.2,
        repertoire=8,
        general_words=4,
        private_names=1.3,
        from_resource=0.6,
        compounds=0.2,
        misspelling=0.04,
        peak_hour=13,
        weekend=0.12,
        # The real Flickr set has no friendships, so these are Delicious's.
        circle=12,
        closeness=0.33,
        distant_friends=1.3,
    ),
}
