"""Tuning jobs: what a request asks for, its tasks, the queues that they wait in, and the workers that are there.

It uses `db`. Both the web process and the workers import it, so it times nothing itself.
"""
