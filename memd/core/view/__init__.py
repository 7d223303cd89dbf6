"""Shaping each model request, for hosts that allow it.

`decide.decide` makes at most one `Decision` for a request. Replaying the stored decisions gives a
`Shape`, and `request_edits.edits_for` turns that into the list that a client applies. Nothing else reaches
the list, so between two decisions the earlier bytes of a request cannot change.
"""
