"""The running service: live sessions, the watcher, background jobs and the socket API."""
