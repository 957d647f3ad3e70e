import sys

import pytest

from support.servers import Site
from tilebook.cli import main
from tilebook.tuner.jobs import free_gpu


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    """Starting a process takes seconds, so the tests of a module share some, each with shapes of its own."""
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def tilebook(site, monkeypatch, capsys):
    """Runs a command in this process, as on a machine without a GPU. Returns its status, stdout and stderr."""
    monkeypatch.chdir(site.folder)
    monkeypatch.setenv("TILEBOOK_DB", site.database_url)
    monkeypatch.setenv("TILEBOOK_GPU", "h100")
    monkeypatch.delenv("TILEBOOK_URL", raising=False)
    monkeypatch.setattr(free_gpu, "visible_devices", tuple)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tilebook", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0, *capsys.readouterr()

    return run
