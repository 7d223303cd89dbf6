"""The parts of a compaction and of MEMORY.md, each offered line by line to one budget."""
