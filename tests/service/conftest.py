import pytest

from support.servers import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    """Starting a process takes seconds, so the tests of a module share some, each with shapes of its own."""
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site
