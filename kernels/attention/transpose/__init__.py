"""The transpose of a matrix."""
