"""What passes from one session to the next: its recap, the rules that still hold, and the briefing."""
