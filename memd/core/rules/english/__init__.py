"""How standing rules are put in English."""

from memd.core.rules.english.context import FRAMES, HINTS, SETTING
from memd.core.rules.english.forms import FORMS
from memd.core.rules.english.words import LISTS
from memd.core.rules.signs import Wording

ENGLISH = Wording(lists=LISTS, forms=FORMS, hints=HINTS, frames=FRAMES, setting=SETTING)
