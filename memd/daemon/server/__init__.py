"""The daemon's outside: its socket, HTTP, routes and schedule."""
