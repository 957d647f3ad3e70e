"""The functions that users call on tensors. Each takes its config from the book in hand.

They go through `runtime`, eagerly or as custom ops, and know nothing of the engines.
"""
