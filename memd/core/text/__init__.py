"""Tools for plain text: sentences, search terms, clipping, token counts, escaping and secrets."""
