"""`python -m tilebook`."""

from tilebook.cli import main

if __name__ == "__main__":
    main()
