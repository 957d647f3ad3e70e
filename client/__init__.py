"""Uses what the service knows, inside a user's process.

It may import `tuner` and `kernels`, and needs nothing of the `server` extra.
"""
