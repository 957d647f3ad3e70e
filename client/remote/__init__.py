"""Talks to the service: its routes as methods, where a book comes from, and reports of misses.

It loads no torch, so that a machine without one can query and fetch books.
"""
