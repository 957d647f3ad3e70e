"""`tilebook books`, straight on a database and through a service."""

import json

import pytest

from support.servers import SMALL_MODEL, file_of, result_for
from tilebook.tuner.books.bookfile import id_of
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.plans import plan_model

PLAN = [make_problem(**vars(shape), gpu="h100") for shape in plan_model(SMALL_MODEL, 1, 1).shapes(None)]
KEPT, FASTER, SLOWER, REVISED, REMOVED, ADDED = [problem for problem in PLAN if problem.op == "gemm"][:6]
OLD = file_of(*map(result_for, (KEPT, FASTER, SLOWER, REVISED, REMOVED)))
NEW = file_of(
    *map(result_for, (KEPT, ADDED)),
    result_for(FASTER, 5.0),
    result_for(SLOWER, 40.0),
    result_for(REVISED, revision="x"),
)


@pytest.fixture
def output(site, tilebook):
    for name, data in {"old.json": OLD, "new.json": NEW, "config.json": json.dumps(SMALL_MODEL).encode()}.items():
        (site.folder / name).write_bytes(data)

    def output(*arguments):
        status, out, err = tilebook(*arguments)
        assert status == 0, err
        return json.loads(out) if "--json" in arguments else out

    return output


def test_files_are_shown_and_compared_without_a_database(site, output):
    shown = output("books", "show", "new.json", "--model", "config.json", "--json")
    assert (shown["id"], shown["entries"], shown["stale"]) == (id_of(NEW), 5, 1)
    assert [shown["coverage"][name] for name in ("problems", "measured", "stale")] == [len(PLAN), 4, 1]
    assert "5 entries, 1 of them stale" in output("books", "show", "new.json", "--model", ".")
    found = output("books", "diff", "old.json", "new.json", "--json")
    expected = {"added": ADDED, "removed": REMOVED, "faster": FASTER, "slower": SLOWER, "changed": REVISED}
    assert {kind: [change["key"] for change in found[kind]] for kind in expected} == {
        kind: [problem._asdict()] for kind, problem in expected.items()
    }
    assert (found["faster"][0]["speedup"], found["unchanged"]) == (pytest.approx(2), 1)
    assert "0.25x" in output("books", "diff", "old.json", "new.json")
    assert not (site.folder / "tilebook.db").exists()


@pytest.mark.parametrize("served", [False, True])
def test_a_bad_book_is_rolled_back(site, tilebook, output, monkeypatch, served):
    if served:
        monkeypatch.setenv("TILEBOOK_URL", site.serve().url)

    def books(*arguments):
        return output("books", *arguments)

    for file, data in ("old.json", OLD), ("new.json", NEW):
        output("import", file)
        assert books("name", "prod", id_of(data)) == f"prod is book {id_of(data)}\n"
    status, _, err = tilebook("books", "delete", id_of(NEW))
    assert (status, "has the name prod" in err) == (1, True)
    assert books("withdraw", id_of(NEW)) == f"Withdrew import {id_of(NEW)}: 4 results\n"
    assert books("name", "prod", "--back", "--json")["book"] == id_of(OLD)
    assert books("diff", "prod", "live", "--json")["unchanged"] == 5
    assert books("delete", id_of(NEW)).startswith("Deleted book")
    assert id_of(NEW) in books("name", "prod")
    assert id_of(NEW) in books("history")
