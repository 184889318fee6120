from .baskets.baskets import Baskets as Baskets
from .baskets.baskets import read_baskets as read_baskets
from .baskets.distortion import Distortion as Distortion
from .baskets.export import save as save
from .baskets.mining import mine as mine
from .baskets.planning import plan as plan
from .baskets.publishing import publish as publish
from .baskets.quest import quest as quest
from .baskets.releasing import distort as distort
from .baskets.responses import distort_basket as distort_basket
from .errors import InputError as InputError
from .tagging.audit import audit as audit
from .tagging.folkrank import folkrank as folkrank
from .tagging.folksonomy import Folksonomy as Folksonomy
from .tagging.linking import link as link
from .tagging.protecting import protect as protect
from .tagging.reading import read_tags as read_tags

__version__: str
