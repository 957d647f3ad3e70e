"""Keeps results and serves them: the store, the routes, jobs and workers. Needs the `server` extra."""
