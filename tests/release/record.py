"""Records a release's databases and book, in a folder beside this file:

    .venv/bin/python -P tests/release/record.py            the working tree's, under its version
    .venv/bin/python -P tests/release/record.py COMMIT     that commit's, made by its own code

The tests then hold every later commit to that folder, so replace one only until its release is out.
Its times are the fake GPU's, and mean nothing.
"""

import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import httpx

HERE = Path(__file__).resolve().parent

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
# The recording of a release has those whose op it knows.
TUNED_LATER = [
    {"m": 16, "n": 264, "k": 512, "op": "gemm_rowwise", "space": "invariant"},
    {"m": 16, "n": 264, "k": 512, "op": "gemm_bf16"},
    {"m": 128, "n": 512, "k": 512, "op": "gemm_swiglu"},
    *(
        {"m": 8, "n": 128, "k": 256, "groups": 4, "variant": "top_k=2,total=4", "op": f"experts{format}"}
        for format in ("", "_block", "_rowwise", "_bf16", "_mxfp4", "_int4")
    ),
    {"m": 8, "n": 24, "op": "route", "variant": "top_k=2"},
    {"m": 8, "n": 6, "k": 64, "op": "decode_attention", "variant": "kv_heads=2"},
    {"m": 8, "n": 64, "op": "rope", "variant": "q_heads=6,kv_heads=2,rotary=64"},
    {"m": 8, "n": 384, "op": "fused_rmsnorm", "variant": "offset=1"},
    {"m": 8, "n": 384, "op": "gate", "variant": "activation=2"},
]
WAITING = [{"m": m, "n": 192, "op": "transpose"} for m in (64, 128)]
MISSES = [{"m": 8, "n": 392, "k": 640, "count": 12}, {"m": 4, "n": 640, "op": "rmsnorm", "count": 3}]
LAYERS = [{"name": "layers.0.o_proj", "op": "gemm", "n": 392, "k": 640}, {"name": "lm_head", "reason": "it is bf16"}]
UPLOADED = [
    {"op": "their.scan", "variant": f"N={n},x=torch.bfloat16", "revision": "0f3a9c51d27be648", "time_us": 12.5}
    | {"config": {"BLOCK": n // 4, "scale": 0.5, "mode": "two words", "maxnreg": None}}
    for n in (1024, 4096)
]


def fill(site):
    """Returns what was put in the site's database, and the published book."""
    from support.servers import SMALL_MODEL, file_of, result_for
    from tilebook.kernels.gpus import H100, H200
    from tilebook.tuner.books.keys import make_problem
    from tilebook.tuner.ops import OPS

    tuned = TUNED + [shape for shape in TUNED_LATER if shape["op"] in OPS]

    def imported(gpu, time_us):
        return client.import_book(file_of(result_for(make_problem(16, 400, 512, gpu="h100"), time_us), gpu=gpu)).id

    def get(path):
        return server.http.get(path).raise_for_status().json()

    server = site.serve(gpus=1, TILEBOOK_TUNE_MISSES="0")
    finished = server.finish(server.client.submit(tuned, name="finished"))
    model = server.finish(server.client.submit(model=SMALL_MODEL, m=[16], name="model"))
    assert (finished.timed, model.status) == (len(tuned), "done"), (finished, model)
    server.process.stop()

    server = site.serve(TILEBOOK_TUNE_MISSES="0")
    client = server.client
    server.http.post("/v1/results", json={"gpu": asdict(H100), "results": UPLOADED}).raise_for_status()
    first, bad, deleted, h200 = imported(H100, 9), imported(H100, 1), imported(H100, 8), imported(H200, 7)
    client.withdraw(bad)
    if hasattr(client, "withdraw_kernel"):  # since 0.2.0
        noisy = [each | {"op": "their.noisy"} for each in UPLOADED]
        server.http.post("/v1/results", json={"gpu": asdict(H100), "results": noisy}).raise_for_status()
        client.withdraw_kernel("their.noisy")
        lost = result_for(make_problem(256, 264, 512, op="gemm_bf16", gpu="h100"))
        client.import_book(file_of(replace(lost, config=lost.config | {"instead": "cublas"})))
    book = client.publish(name="published").id
    # A step of None moves the name back, and one of "" removes it.
    steps = {
        "prod": [first, bad, None, book],
        "mixed": [first, h200],
        "removed": [first, book, ""],
        "revived": [first, "", book],
        "orphan": [deleted, book],
    }
    for name, moves in steps.items():
        for to in moves:
            client.point_name(name, to) if to else client.move_name_back(name) if to is None else client.remove_name(
                name
            )
    client.delete_book(deleted)
    deployment = client.report_deployment("a model", LAYERS, engine="vllm")
    waiting = client.submit(WAITING, name="waiting", priority="high")
    server.http.post("/v1/misses", json={"misses": MISSES}).raise_for_status()

    lookups = [{"query": shape, "answer": get(httpx.URL("/v1/config", params=shape))} for shape in tuned]
    paths = [f"/v1/jobs/{job.id}{part}" for job in (finished, model) for part in ("", "/results")]
    paths += ["/v1/books", "/v1/misses", "/v1/additions", "/v1/names", *(f"/v1/names/{name}" for name in steps)]
    paths += ["/v1/deployments", f"/v1/deployments/{deployment.id}"]
    paths.append(str(httpx.URL("/v1/candidates", params=TUNED[0] | {"revision": lookups[0]["answer"]["revision"]})))
    held = {"book": book, "waiting": waiting.id, "first": first, "lookups": lookups}
    held["replies"] = {path: get(path) for path in paths}
    data = client.book(book_id=book).data
    server.process.stop()
    return held, data


def dump_sqlite(url):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        return "\n".join(connection.iterdump()) + "\n"


def dump_postgresql(url):
    """Without what only psql, or only this version of the server, would understand."""
    from support.postgres import _find_binaries

    dump = subprocess.check_output([_find_binaries() / "pg_dump", "--inserts", "--no-owner", url], text=True)
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET \w+_timeout = 0;|)\n", "", dump)


def write_json(path, content):
    """A line for each key."""
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record(name):
    import tilebook
    from support.postgres import Cluster
    from support.servers import TESTS, Site

    assert Path(tilebook.__file__).is_relative_to(TESTS.parent), tilebook.__file__
    with tempfile.TemporaryDirectory() as made, Cluster() as cluster:
        folder = Path(made)
        for kind, url, dump in (("sqlite", None, dump_sqlite), ("postgresql", cluster.new_database(), dump_postgresql)):
            with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch), url) as site:
                held, book = fill(site)
                text = dump(site.database_url)
            (folder / f"{kind}.sql").write_text(text.replace(f"'{socket.gethostname()}'", "'host'"))
            write_json(folder / f"{kind}.json", held)
            (folder / f"book-{held['book']}.json").write_bytes(book)
        target = HERE / (name or tilebook.__version__)
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir()
        for file in folder.iterdir():
            shutil.copy(file, target)


def main(commit=""):
    """Tilebook and the tests' helpers are imported only once it is known whose they are to be."""
    with tempfile.TemporaryDirectory() as scratch:
        root = HERE.parents[1]
        if commit:
            commit = subprocess.check_output(["git", "rev-parse", "--short", commit], cwd=root, text=True).strip()
            archive = subprocess.check_output(["git", "archive", commit], cwd=root)
            subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
            root = Path(scratch)
        sys.path[:0] = str(root / "tests"), str(root)
        record(commit)


if __name__ == "__main__":
    main(*sys.argv[1:])
