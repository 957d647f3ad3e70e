"""What a kernel is compiled from, as text that comments and spacing do not change, and the revision that names it.

It reads source files and imports none, so it loads neither torch nor Triton. It knows no kernel but by its hash.
"""
