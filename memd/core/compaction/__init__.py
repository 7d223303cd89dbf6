"""Making a compaction: its options, thresholds, cut and restored text. `compact.compact` is the way in."""
