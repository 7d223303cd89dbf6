"""Conversations and what is made from them. No I/O, no clock and no host names."""
