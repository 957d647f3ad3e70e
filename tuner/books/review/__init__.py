"""What a book holds and how two differ, for commands and routes alike, and how people refer to a book.

It reads books and the ops' records, and knows neither the database nor plans.
"""
