"""The database: its tables, the results in them, and their copy in memory.

Every other room of the service builds on this one, which knows nothing of queues or HTTP.
"""
