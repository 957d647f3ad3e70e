"""The page at `/`, and the views of results that it draws."""
