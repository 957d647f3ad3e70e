"""Compiles, checks and times candidates, each in a process that may crash or hang.

The client compiles through the same pool. Only the timer's process loads torch, and nothing here knows the search.
"""
