"""Keeps results and serves them. It needs the `server` extra.

It may import `tuner` and `kernels`, but not the client. The loose modules are what all of its rooms share.
"""
