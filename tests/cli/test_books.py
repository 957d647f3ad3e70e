"""`tilebook books`, straight on a database and through a service."""

import gzip
import json

import pytest

from support.servers import SMALL_MODEL, file_of, result_for
from tilebook.cli import backend
from tilebook.kernels.gpus import H100, H200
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


@pytest.mark.parametrize(("percent", "status"), [(0, 1), (299.9, 1), (300, 0), (1000, 0), ("nan", 1), (-1, 1)])
def test_diff_fails_a_pipeline_if_any_key_is_too_much_slower(tilebook, output, percent, status):
    assert tilebook("books", "diff", "old.json", "new.json", "--fail-if-slower", percent, "--limit", 0)[0] == status


def test_a_failing_gate_still_prints_its_report(tilebook, output):
    status, out, err = tilebook("books", "diff", "old.json", "new.json", "--fail-if-slower", 5, "--json")
    assert (status, len(json.loads(out)["slower"]), f"{SLOWER} by 300%" in err) == (1, 1, True)
    output("books", "diff", "old.json", "old.json", "--fail-if-slower", 0)


def test_show_fails_a_pipeline_unless_the_whole_model_is_measured(site, tilebook, output):
    def status(*results, flags=("--model", ".")):
        (site.folder / "book.json").write_bytes(file_of(*results))
        return tilebook("books", "show", "book.json", "--fail-if-missing", *flags)[0]

    first, *rest = map(result_for, PLAN)
    assert status(first, *rest) == 0
    assert status(*rest) == status(result_for(first.problem, revision="old"), *rest) == 1
    assert status(first, *rest, flags=("--model", ".", "--gpu", "h200")) == status(first, *rest, flags=()) == 1


def test_publishing_nothing_new_says_so(site, tilebook):
    site.add(result_for(KEPT))
    (_, first, told), (status, again, err) = (tilebook("books", "publish", "--name", label) for label in "ab")
    assert (status, again, "Nothing has changed" in told) == (0, first, False)
    assert ("Nothing has changed" in err, "keeps its label 'a'" in err) == (True, True)


def test_a_shipped_book_is_shown_on_a_base_install(output, monkeypatch):
    monkeypatch.setattr(backend, "_has_server_libraries", lambda: False)
    monkeypatch.delenv("TILEBOOK_DB")
    assert output("books", "show", "3b032ccb91dc6e0f").startswith("Book 3b032ccb91dc6e0f for NVIDIA")


def test_a_name_is_not_confused_with_a_file_or_with_its_other_book(site, tilebook, output, monkeypatch):
    def shown(*arguments):
        return output("books", "show", *arguments, "--json")["id"]

    (site.folder / "prod").write_bytes(NEW)
    (site.folder / "h200.json").write_bytes(h200 := file_of(result_for(KEPT), gpu=H200))
    assert shown("prod") == id_of(NEW)
    for file in "old.json", "h200.json":
        told = output("books", "name", "prod", output("import", file, "--json")["id"])
    assert told == f"prod is book {id_of(OLD)} for {H100.name}\nprod is book {id_of(h200)} for {H200.name}\n"
    assert [shown("prod"), shown("prod", "--gpu", "h200"), shown("./prod")] == list(map(id_of, (OLD, h200, NEW)))
    monkeypatch.delenv("TILEBOOK_GPU")
    assert output("books", "diff", "prod", "h200.json", "--json")["before"] == id_of(h200)
    assert "gpu: must be given" in tilebook("books", "diff", "prod", "live", "--fail-if-slower", 1)[2]
    for command in ("list",), ("history",), ("name", "prod"):
        _, out, err = tilebook("books", *command, "--limit", 1)
        assert (id_of(h200) in out, "--offset 1" in err) == (True, True)
        _, out, err = tilebook("books", *command, "--limit", 1, "--offset", 1)
        assert (id_of(h200) in out, id_of(OLD) in out, err) == (False, True, "")


@pytest.mark.parametrize("served", [False, True])
def test_export_replaces_only_what_the_database_could_give_back(site, tilebook, output, monkeypatch, served):
    if served:
        monkeypatch.setenv("TILEBOOK_URL", site.serve().url)
    file = site.folder / "out.json"

    def refusal(data):
        file.write_bytes(data)
        status, _, err = tilebook("export", file)
        assert (file.read_bytes() == data) == bool(status) == ("--force" in err)
        return err

    output("import", "old.json")
    of_another_release = OLD.replace(b'"chained"', b'"cold"').replace(result_for(KEPT).revision.encode(), b"newer")
    for data in NEW, gzip.compress(NEW), file_of(result_for(KEPT), gpu=H200), of_another_release:
        assert "never had" in refusal(data)
    for data in b"notes", b'{"hidden_size": 1}', NEW[:-9]:
        assert "left as it is" in refusal(data)
    output("export", file, "--force")
    assert file.read_bytes() == OLD

    output("import", "new.json")
    output("export", file)
    both = file.read_bytes()  # never published, and about to hold results that no longer count
    assert output("books", "withdraw", "--kernel", "gemm") == "Withdrew kernel gemm: 9 results\n"
    (site.folder / "later.json").write_bytes(file_of(result_for(KEPT, 3.0)))
    output("import", "later.json")
    assert [refusal(data) for data in (both, b"")] == ["", ""]


def test_flags_in_front_of_a_subcommand_count(output):
    newest = [output("import", file, "--json")["id"] for file in ("old.json", "new.json")][::-1]
    assert [each["id"] for each in output("books", "--json", "--offset", 1, "history")] == newest[1:]
    assert [each["id"] for each in output("books", "--json", "--limit", 1, "list", "--limit", 2)] == newest
    assert output("jobs", "--json", "list") == []


def test_live_is_a_book_to_export_and_none_to_pin(site, tilebook, output):
    output("import", "old.json")
    assert output("export", "out.json", "--book", "live", "--json")["id"] == id_of(OLD)
    assert "for the live book, set TILEBOOK_URL" in tilebook("warm", "live")[2]
