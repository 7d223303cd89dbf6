"""What is kept on disk: SQLite, the search index and the Markdown files."""
