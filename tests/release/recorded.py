"""A release as `record.py` left it: its databases and its book file."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg

_HERE = Path(__file__).parent


class Release:
    def __init__(self, folder):
        self.name, self._folder = folder.name, folder
        (self.book_file,) = folder.glob("book-*.json")
        self.book_id = self.book_file.stem.removeprefix("book-")

    def read(self, name):
        return json.loads((self._folder / f"{name}.json").read_text())

    def restore(self, database_url):
        """Fills an empty database. Returns what the release said of its content."""
        kind = database_url.partition(":")[0]
        dump = (self._folder / f"{kind}.sql").read_text()
        if kind == "sqlite":
            with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
                connection.executescript(dump)
        else:
            with psycopg.connect(database_url) as connection:
                connection.execute(dump)
        return self.read(kind)


RELEASES = [Release(path.parent) for path in sorted(_HERE.glob("*/sqlite.json"))]


def run_program(code, folder, **variables):
    """Runs Python with no GPU and no settings but these, and returns the JSON that it prints."""
    ours = {"TILEBOOK_CACHE": folder / "cache", "CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": 1} | variables
    environment = os.environ | {name: str(value) for name, value in ours.items()}
    done = subprocess.run([sys.executable, "-P", "-c", code], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)
