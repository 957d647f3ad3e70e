"""A release as `record.py` left it: its promises, its databases, its book file, and its code from git's history."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

_HERE = Path(__file__).parent


class Release:
    def __init__(self, folder):
        self.commit, self._folder = folder.name, folder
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


RELEASES = [Release(path.parent) for path in sorted(_HERE.glob("*/exports.json"))]


def run_program(code, folder, **variables):
    """Runs Python with no GPU and no settings but these, and returns the JSON that it prints."""
    ours = {"TILEBOOK_CACHE": folder / "cache", "CUDA_VISIBLE_DEVICES": "", "TRITON_INTERPRET": 1} | variables
    environment = os.environ | {name: str(value) for name, value in ours.items()}
    done = subprocess.run([sys.executable, "-P", "-c", code], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


# What `tilebook.use(url)` does for its book, without the seconds that importing torch takes. These modules are the
# release's own, so they cannot move.
_READ_LIVE_BOOK = """
import json, os
from tilebook.client.origins import Source
from tilebook.kernels.gpus import H100
from tilebook.tuner.resolve import resolve

frozen, origin, trouble = Source(os.environ["TILEBOOK_URL"]).find(H100)
assert (origin, trouble) == ("service", None), trouble
entries = [problem._asdict() | entry._asdict() | {"source": resolve(problem, [frozen.book]).source}
           for problem, entry in frozen.book]
print(json.dumps({"id": frozen.id, "left_out": frozen.left_out, "entries": entries}))
"""


class OldClient:
    """A release's own code, which runs in a child process."""

    def __init__(self, commit, folder):
        self._folder = folder
        archive = subprocess.run(["git", "archive", commit], cwd=_HERE.parents[1], capture_output=True)
        if archive.returncode:
            ending = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            ending(f"needs commit {commit} in git's history: {archive.stderr.decode().strip()}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")

    def run(self, code, url):
        """Returns the JSON that a program prints when `tilebook` is the release's and `TILEBOOK_URL` is `url`."""
        check = f"import tilebook; assert tilebook.__file__.startswith({str(self._folder)!r}), tilebook.__file__\n"
        return run_program(check + code, self._folder, PYTHONPATH=self._folder, TILEBOOK_URL=url)

    def live_book(self, url):
        """The H100's: its `id`, how many entries were `left_out`, and the others with the `source` of their lookup."""
        return self.run(_READ_LIVE_BOOK, url)
