"""The hand-over, which a model writes ahead of a compaction: what it holds, and when one is due."""
