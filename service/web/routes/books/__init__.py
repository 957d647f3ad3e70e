"""The routes of a book's life. They may wait for the database or go through a large book, so they run in threads."""
