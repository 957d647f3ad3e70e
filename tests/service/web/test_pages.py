"""No list ends silently."""

import pytest

from support.servers import result_for
from tilebook.tuner.books.keys import make_problem


@pytest.fixture(scope="module")
def server(each_shared_site):
    widths = range(128, 768, 128)
    each_shared_site.add(*(result_for(make_problem(1, n, 256)) for n in widths))
    server = each_shared_site.serve(TILEBOOK_TUNE_MISSES="0")
    server.client.report_misses({make_problem(1, n, 128): 1 for n in widths})
    for n in widths:
        server.client.submit([{"m": 1, "n": n, "k": 256}])
        server.client.report_deployment(str(n), [{"name": "gate"}])
    return server


@pytest.mark.parametrize("name", ["jobs", "deployments", "misses", "shapes"])
def test_a_lists_pages_make_up_the_whole(server, name):
    whole = server.http.get(f"/v1/{name}").json()[name]
    pages = [server.http.get(f"/v1/{name}", params={"limit": 2, "offset": at}).json() for at in (0, 2, 4, 6)]
    assert [(len(page[name]), page["total"]) for page in pages] == [(2, 5), (2, 5), (1, 5), (0, 5)]
    assert [each for page in pages for each in page[name]] == whole
