import pytest

from support.postgres import Cluster
from support.servers import Site


@pytest.fixture(scope="session")
def postgres():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request):
    """Makes an empty database and returns its URL, or None for the site's own SQLite file."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else lambda: None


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
def each_site(tmp_path, new_database):
    """`site`, on each kind of database."""
    with Site(tmp_path, new_database()) as site:
        yield site


@pytest.fixture(scope="module")
def each_shared_site(tmp_path_factory, new_database):
    with Site(tmp_path_factory.mktemp("site"), new_database()) as site:
        yield site


@pytest.fixture
def postgres_site(tmp_path, postgres):
    with Site(tmp_path, postgres.new_database()) as site:
        yield site
