"""The commands that review a book, change or undo something, and export or import a file."""
