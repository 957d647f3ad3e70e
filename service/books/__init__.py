"""Books in and out of the database, their names, withdrawals, and the misses and deployments that callers report.

It uses `db`, and submits the tuning of those through `jobs`.
"""
