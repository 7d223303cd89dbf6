"""MEMORY.md and project memory as data: their formats, hand edits, and when the file is due."""
