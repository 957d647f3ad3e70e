"""A throwaway PostgreSQL cluster on loopback, from the binaries that this machine has."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

# Tests crash the server and not the machine, so nothing needs to reach the disk.
_SETTINGS = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c shared_buffers=16MB"
_POOLER = """
[databases]
* = host=127.0.0.1 port={server_port} user=tilebook
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
min_pool_size = 4
"""


def _lacking(what, package):
    ending = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    ending(f"needs {what}: apt-get install {package}")


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _find_binaries():
    """Debian keeps them off the PATH."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not found:
        _lacking("PostgreSQL's server binaries", "postgresql")
    return Path(found).resolve().parent


class Cluster:
    def __init__(self):
        self._binaries = _find_binaries()
        self._names = (f"test_{number}" for number in itertools.count())
        # Not under pytest's folder, which the unprivileged user could not enter.
        self._folder = Path(tempfile.mkdtemp(prefix="tilebook-postgres-"))
        self._as_user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        self._run("initdb", "--no-sync", "--auth=trust", "--username=tilebook", "--encoding=UTF8", "--locale=C")
        self._port = _free_port()
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=server.log", f"--options=-p {self._port} {_SETTINGS}")

    def crash(self):
        """Stops without a checkpoint, so the next start has to recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        """The URL of an empty one."""
        name, server = next(self._names), f"postgresql://tilebook@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    @contextmanager
    def pooled(self, url):
        """The URL of the same database through PgBouncer, which gives each transaction another session."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or _lacking(
            "PgBouncer", "pgbouncer"
        )
        port = _free_port()
        (self._folder / "pgbouncer.ini").write_text(_POOLER.format(server_port=self._port, port=port))
        command = [program, "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=self._folder, stderr=subprocess.PIPE, text=True, **self._as_user) as pooler:
            try:
                assert any("process up" in line for line in pooler.stderr)
                threading.Thread(target=pooler.stderr.read, daemon=True).start()
                yield url.replace(f":{self._port}/", f":{port}/")
            finally:
                pooler.kill()

    def _run(self, program, *arguments):
        command = [self._binaries / program, *arguments, "--pgdata=data"]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, timeout=120, **self._as_user)
        assert done.returncode == 0, done.stdout + done.stderr
