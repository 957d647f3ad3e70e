"""Books in and out of the database, their names, withdrawals, and the misses that callers report against them.

It uses `db`, and submits the tuning of misses through `jobs`.
"""
