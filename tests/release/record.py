"""Records what the checked-out commit promises, in a folder of its name beside this file. Run it on a release:

    PYTHONPATH=tests .venv/bin/python -P tests/release/record.py

The tests then hold every later commit to that folder. Its times are the fake GPU's, and mean nothing.
"""

import json
import re
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import httpx
from release import surface

from support.postgres import Cluster, _find_binaries
from support.servers import Site

# None of these is in a shipped book, which could answer in the database's place.
TUNED = [
    {"m": 16, "n": 264, "k": 512},
    {"m": 128, "n": 264, "k": 512, "num_sms": 112, "timing": "plain"},
    {"m": 16, "n": 264, "k": 512, "space": "triton"},
    {"m": 32, "n": 264, "k": 512, "groups": 4},
    {"m": 16, "n": 384, "op": "rmsnorm"},
    {"m": 16, "n": 384, "op": "quantize"},
    {"m": 64, "n": 192, "op": "softmax"},
]
WAITING = [{"m": m, "n": 192, "op": "transpose"} for m in (64, 128)]
MISSES = [{"m": 8, "n": 392, "k": 640, "count": 12}, {"m": 4, "n": 640, "op": "rmsnorm", "count": 3}]


def fill(site):
    """Returns what was put in the site's database, the OpenAPI document, and the published book."""
    server = site.serve(gpus=1, TILEBOOK_TUNE_MISSES="0")
    finished = server.finish(server.client.submit(TUNED, name="finished"))
    assert finished.timed == len(TUNED), finished
    book = server.client.publish(name="published")
    server.process.stop()

    server = site.serve(TILEBOOK_TUNE_MISSES="0")
    waiting = server.client.submit(WAITING, name="waiting", priority="high")
    server.http.post("/v1/misses", json={"misses": MISSES}).raise_for_status()

    def get(path):
        return server.http.get(path).raise_for_status().json()

    lookups = [{"query": shape, "answer": get(httpx.URL("/v1/config", params=shape))} for shape in TUNED]
    paths = [f"/v1/jobs/{finished.id}", f"/v1/jobs/{finished.id}/results", "/v1/books", "/v1/misses"]
    paths.append(str(httpx.URL("/v1/candidates", params=TUNED[0] | {"revision": lookups[0]["answer"]["revision"]})))
    held = {"book": book.id, "waiting": waiting.id, "lookups": lookups, "replies": {path: get(path) for path in paths}}
    openapi, data = get("/openapi.json"), server.client.book(book_id=book.id).data
    server.process.stop()
    return held, openapi, data


def dump_sqlite(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        return "\n".join(connection.iterdump()) + "\n"


def dump_postgresql(url):
    """Without what only psql, or only this version of the server, would understand."""
    dump = subprocess.check_output([_find_binaries() / "pg_dump", "--inserts", "--no-owner", url], text=True)
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET \w+_timeout = 0;|)\n", "", dump)


def write_json(path, content):
    """A line for each key."""
    lines = [f"{json.dumps(key)}: {json.dumps(value, default=sorted)}" for key, value in content.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    here = Path(__file__).parent
    folder = here / subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=here, text=True).strip()
    folder.mkdir()
    with Cluster() as cluster:
        for kind, url, dump in (("sqlite", None, dump_sqlite), ("postgresql", cluster.new_database(), dump_postgresql)):
            with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch), url) as site:
                held, openapi, book = fill(site)
                text = dump(site.database_url)
            (folder / f"{kind}.sql").write_text(text.replace(f"'{socket.gethostname()}'", "'host'"))
            write_json(folder / f"{kind}.json", held)
    (folder / f"book-{held['book']}.json").write_bytes(book)
    write_json(folder / "exports.json", surface.exports())
    write_json(folder / "commands.json", surface.commands())
    write_json(folder / "routes.json", surface.routes(openapi))


if __name__ == "__main__":
    main()
