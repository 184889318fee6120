"""The word lists. EMOTIONS is the paper's; the others are model-labelled."""

# Table 1, row by row. It lists "admiration" twice, so its 43 entries are 42 words.
TABLE_1 = """
    keen earnest sensitive intent tender dynamic snoopy bad panic sympathy daring
    upset hostile inferior empty bitter despair sulky cross neutral grief anguish
    desperate cold admiration great calm free content quiet kind glad eager
    admiration close offensive misgiving hardy bold brave lost understanding shy
"""
EMOTIONS = tuple(dict.fromkeys(TABLE_1.split()))


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


OPINIONS = _words("""
    amazing annoying awesome awful bad beautiful best boring brilliant cool crap crazy cute
    dull epic excellent fantastic favorite favorites favourite favourites fun funny good
    gorgeous great hate helpful hilarious horrible important incredible inspiring interesting
    lame lol love loved lovely neat nice overrated perfect pretty stunning stupid superb
    terrible ugly underrated useful useless weird wonderful worst wow wtf
""")
PRONOUNS = _words("i me mine my myself our ours self we")
TASKS = _words("checkout later pending readlater todo unread wishlist")
FILLERS = _words("a an and at by de del der di el for from in la le of on or the to with")

ABBREVIATIONS = {
    "app": "application",
    "apps": "application",
    "bw": "monochrome",
    "db": "database",
    "dev": "development",
    "docs": "documentation",
    "edu": "education",
    "fav": "favorite",
    "fave": "favorite",
    "faves": "favorite",
    "favs": "favorite",
    "geo": "geography",
    "gov": "government",
    "img": "image",
    "js": "javascript",
    "lib": "library",
    "mgmt": "management",
    "nyc": "newyorkcity",
    "os": "operatingsystem",
    "pic": "photograph",
    "pics": "photograph",
    "ref": "reference",
    "rnb": "rhythmandblues",
    "scifi": "sciencefiction",
    "sf": "sanfrancisco",
    "stats": "statistics",
    "tech": "technology",
    "ui": "userinterface",
    "vid": "video",
}
