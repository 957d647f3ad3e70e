"""The processes that tune: each takes tasks for one GPU, and stores what it has timed.

It uses `jobs`, `db` and the tuner's search. Only its child processes load torch or CUDA.
"""
