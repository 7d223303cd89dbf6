"""The local inspection page."""
