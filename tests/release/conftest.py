import pytest
from release.recorded import RELEASES

from support.postgres import Cluster


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database_url(request, release):
    """An empty database for each release, or None for a site's own SQLite file."""
    if request.param == "sqlite":
        yield None
    else:
        with Cluster() as cluster:
            yield cluster.new_database()
