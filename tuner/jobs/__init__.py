"""What a tuning job is with or without a service: its problems, the GPU that it claims, and a run into a book file.

It uses the rest of the tuner, and no database. Only the search's child processes load torch or CUDA.
"""
