"""OpenCode 2, which has another plugin interface and other tables than version 1."""
