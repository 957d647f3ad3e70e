"""Compiles, checks and times candidates, each in a process that may crash or hang."""
