"""One folder per agent client: its reader, its installer and its shim."""
