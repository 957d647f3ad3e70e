"""The client from a wheel, outside the checkout, in a process that lacks the server's libraries and torch."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

from support.servers import TESTS
from tilebook.tuner.books.keys import make_problem

PROGRAM = """
import sys

for name in "alembic dbos fastapi pydantic_settings sqlalchemy starlette torch uvicorn".split():
    sys.modules[name] = None

import httpx
import tilebook
from tilebook.cli import main

assert tilebook.__file__.startswith(sys.argv.pop(1)), tilebook.__file__
transport = httpx.MockTransport(lambda request: httpx.Response(200, json={"jobs": []}))
assert tilebook.Client("http://127.0.0.1", transport=transport).jobs() == []
main()
"""

LACKING_AS_MACOS = """
import os, sys

sys.modules.update(cuda=None, triton=None)
del os.sched_getaffinity
"""


def build(kind, source):
    program = f"from setuptools.build_meta import build_{kind}; build_{kind}('..')"
    subprocess.run([sys.executable, "-P", "-c", program], cwd=source, check=True, capture_output=True)


def test_a_wheel_holds_all_that_the_client_needs(tmp_path, write_book, shipped_folder):
    source, installed = tmp_path / "source", tmp_path / "installed"
    # One small book stands in for the package's own, whose kernels would take minutes to compile.
    ignore = shutil.ignore_patterns("__pycache__", "*.json.gz")
    for folder in "tilebook", "kernels", "tuner", "service", "migrations", "client":
        shutil.copytree(TESTS.parent / folder, source / folder, True, ignore)
    for file in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(TESTS.parent / file, source)
    book = write_book(make_problem(128, 512, 256, gpu="h100"), ship=True)
    shutil.copytree(shipped_folder, source / "tuner" / "books" / "shipped", dirs_exist_ok=True)
    build("sdist", source)
    shutil.unpack_archive(*tmp_path.glob("*.tar.gz"), tmp_path)
    build("wheel", *tmp_path.glob("tilebook-*/"))
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as archive:
        archive.extractall(installed)

    def run(program, *arguments):
        path = os.pathsep.join(filter(None, [str(installed), os.getenv("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path, "TILEBOOK_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-P", "-c", program, installed, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    answer = run(LACKING_AS_MACOS + PROGRAM, "query", "--m=128", "--n=512", "--k=256", "--gpu=h100", "--json")
    assert json.loads(answer)["source"] == "measured"
    # This finds the book among the shipped ones, and compiles the CUDA source that came with it.
    assert f"book {book.id}" in run(PROGRAM, "warm", book.id, "--ops", "gemm")
