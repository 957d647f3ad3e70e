"""Reads which number format a checkpoint keeps each weight in. It knows a weight only by its layer and its names."""
