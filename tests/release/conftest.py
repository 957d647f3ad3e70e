import pytest
from release.recorded import RELEASES, OldClient

from support.postgres import Cluster
from support.servers import Site


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.commit)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def old_client(tmp_path_factory):
    return OldClient("e8fb038", tmp_path_factory.mktemp("e8fb038"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The present service with a fake GPU, on a new database. A module's tests share it."""
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site.serve(gpus=1, TILEBOOK_TUNE_MISSES="0")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database_url(request, release):
    """An empty database for each release, or None for a site's own SQLite file."""
    if request.param == "sqlite":
        yield None
    else:
        with Cluster() as cluster:
            yield cluster.new_database()
