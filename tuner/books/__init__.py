"""Keys, results, the book that holds them, its file, and the function that answers from books.

It reads the ops' records. It times nothing, and loads neither torch nor CUDA.
"""
