"""Getting back what is out of view: the index, queries, vectors, expanding and hints."""
