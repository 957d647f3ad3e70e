"""Compiles, caches, loads and launches cubins, from CUDA C++ and from Triton alike.

It knows no kernel. CUDA is loaded only by the first call that needs it.
"""
