"""The client from a wheel, outside the checkout, in a process that lacks the server's libraries and torch."""

import os
import shutil
import subprocess
import sys
import zipfile

from support.servers import TESTS
from tilebook.tuner.keys import make_problem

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


def test_a_wheel_holds_all_that_the_client_needs(tmp_path, write_book):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for folder in "tilebook", "kernels", "tuner", "service", "migrations", "client":
        shutil.copytree(TESTS.parent / folder, source / folder, True, shutil.ignore_patterns("__pycache__"))
    for file in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(TESTS.parent / file, source)
    book = write_book(make_problem(128, 512, 256, gpu="h100"))
    shutil.copy(book.path, source / "tuner" / "shipped")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed)

    # This finds the book among the shipped ones, and compiles the CUDA source that came with it.
    command = [sys.executable, "-P", "-c", PROGRAM, installed, "warm", book.id, "--ops", "gemm"]
    path = os.pathsep.join(filter(None, [str(installed), os.getenv("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "TILEBOOK_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"book {book.id}" in done.stdout
