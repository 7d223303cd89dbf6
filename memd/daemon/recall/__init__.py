"""Getting back what is out of view, carrying knowledge between sessions, and letting go of both."""
