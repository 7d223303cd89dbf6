"""The text of a compaction and of MEMORY.md. Each part proposes lines, and one budget picks among them."""
