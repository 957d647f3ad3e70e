"""Whatever a program could call, type or send to a release, it still can."""

from release import surface

from support.servers import Site


def test_exports_keep_their_signatures_and_what_they_return(release):
    assert surface.broken(release.read("exports"), surface.exports()) == []


def test_commands_keep_their_arguments_and_flags(release):
    assert surface.broken(release.read("commands"), surface.commands()) == []


def test_routes_keep_their_parameters_and_fields(release, tmp_path):
    with Site(tmp_path) as site:
        openapi = site.serve().http.get("/openapi.json").json()
    assert surface.broken(release.read("routes"), surface.routes(openapi)) == []
