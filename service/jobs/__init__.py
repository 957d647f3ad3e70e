"""Tuning jobs: what a request asks for, its tasks, and the queues that they wait in.

It uses `db`. Both the web process and the workers import it, so it times nothing itself.
"""
