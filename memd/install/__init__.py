"""Putting memd into the clients and a service manager, taking it out, and checking that it works."""
