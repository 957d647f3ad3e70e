"""Attention as it would first be written: no tensor cores, and a kernel of its own for the mask."""
