"""The version, in a module that any part may import."""

__version__ = "0.2.0"
