"""Chooses configs: problems, spaces, cost models, the search, model plans and books."""
