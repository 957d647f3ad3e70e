"""Reads a model's config into the sizes of its blocks.

A config may be any JSON at all, so every field is read through `fields`. Nothing here knows a GPU or a book.
"""
