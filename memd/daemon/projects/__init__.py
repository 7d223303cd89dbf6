"""What outlasts a session: a project's memory and notes, the briefing, taking work over, and tidying."""
