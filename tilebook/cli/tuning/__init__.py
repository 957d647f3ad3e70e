"""The parts of `tilebook tune`: its shapes file, the ways to run it, its progress and its report.

Only a run on the local database imports the service.
"""
