"""The person's standing rules, and the sentences that reverse them."""

from memd.core.extract.rules.finding import find_rules, strength
from memd.core.extract.rules.leads import Lead, find_leads
from memd.core.extract.rules.reversals import find_reversals, reverses

__all__ = ["Lead", "find_leads", "find_reversals", "find_rules", "reverses", "strength"]
