"""The planner's part in each model call, for hosts that let memd shape the request.

`planner.decide` makes at most one `Decision` for a call. Replaying the stored decisions gives a
`Shape`, and `edits.edits_for` turns that into the list that a client applies. Nothing else reaches
the list, so between two decisions the earlier bytes of a request cannot change.
"""
