"""A model's work in the background: what it is asked and when, and what that may cost."""
