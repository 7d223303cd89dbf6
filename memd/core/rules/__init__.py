"""The person's standing rules, and the sentences that reverse them."""

from memd.core.rules.finding import find_rules, strength
from memd.core.rules.reversals import find_reversals, reverses

__all__ = ["find_reversals", "find_rules", "reverses", "strength"]
