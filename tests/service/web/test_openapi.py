"""Requests generated from the OpenAPI spec, valid and not, against a server on loopback."""

import subprocess
import sys

import pytest

from support.servers import result_for
from tilebook.tuner.books.keys import make_problem


@pytest.mark.long
def test_no_request_gets_a_server_error(postgres_site):
    # PostgreSQL, because it refuses text and numbers that SQLite would store.
    postgres_site.add(result_for(make_problem(16, 2112, 7168, gpu="h100")))
    server = postgres_site.serve()
    options = ["--checks=not_a_server_error", "--phases=examples,coverage,fuzzing", "--max-examples=15"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    command += ["--generation-deterministic", "--suppress-health-check=all", "--request-timeout=60"]
    run = subprocess.run(command, cwd=postgres_site.folder, capture_output=True, text=True, timeout=280)
    assert run.returncode == 0, run.stdout + run.stderr + server.process.err
    assert "Traceback" not in server.process.err
    assert server.client.jobs(), "no generated request was valid"
