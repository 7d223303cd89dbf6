"""A session's conversation in host-neutral form: entries, the branch, rounds, spans and the token meter."""
