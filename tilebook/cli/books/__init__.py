"""The subcommands of `tilebook books` that review a book, and those that change or undo something."""
