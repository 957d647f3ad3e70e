"""The pool of compilers, with real child processes and builds that compile nothing."""

import tempfile
import time
from contextlib import ExitStack, closing

import pytest

from support.faulty import Scripted, tried
from support.servers import wait_for
from tilebook.kernels.errors import CompileError, InputError
from tilebook.tuner.measure import compiler as compiler_module
from tilebook.tuner.measure import cores
from tilebook.tuner.measure.child import Child
from tilebook.tuner.measure.compiler import Compiler


@pytest.fixture(autouse=True)
def own_host(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TILEBOOK_COMPILERS", "1")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@pytest.fixture
def new_compiler():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Compiler(niceness=0)))


def test_it_works_ahead_but_serves_submitted_builds_first(tmp_path, new_compiler):
    later, promoted, dropped, urgent = (Scripted(tmp_path, name) for name in ("later", "promoted", "dropped", "urgent"))
    flaky, compiler = Scripted(tmp_path, "flaky", errors=1), new_compiler()
    failing = compiler.submit(flaky)
    wait_for(lambda: tried(tmp_path))
    compiler.compile_ahead(later)
    compiler.compile_ahead(promoted)
    compiler.submit(dropped)
    compiler.forget()
    compiler.submit(urgent)
    compiler.submit(promoted)
    (tmp_path / "gate").touch()
    wait_for(lambda: "later" in tried(tmp_path))
    assert isinstance(failing.exception(), CompileError)
    compiler.forget()
    assert [compiler.submit(build).result().name for build in (urgent, flaky)] == ["urgent", "flaky"]
    assert tried(tmp_path) == ["flaky", "urgent", "promoted", "later", "flaky"]


def test_a_child_that_is_killed_as_it_compiles_is_replaced_twice_at_most(tmp_path, new_compiler):
    (tmp_path / "gate").touch()
    compiler = new_compiler()
    with pytest.raises(CompileError, match="SIGKILL"):
        compiler.submit(Scripted(tmp_path, "doomed", kills=3)).result()
    assert compiler.submit(Scripted(tmp_path, "lucky", kills=2)).result().name == "lucky"


def test_a_child_that_is_killed_as_it_starts_is_replaced(tmp_path, new_compiler, monkeypatch):
    (tmp_path / "gate").touch()
    start = Child.start

    def start_and_kill(child):
        monkeypatch.setattr(Child, "start", start)
        start(child)
        child.kill()

    monkeypatch.setattr(Child, "start", start_and_kill)
    assert new_compiler().submit(Scripted(tmp_path, "build")).result().name == "build"


def test_closing_ends_a_compile_and_does_not_try_it_again(tmp_path, new_compiler):
    compiler = new_compiler()
    future = compiler.submit(Scripted(tmp_path, "endless"))
    wait_for(lambda: tried(tmp_path))
    compiler.close()
    assert isinstance(future.exception(), CompileError)
    assert tried(tmp_path) == ["endless"]


def test_the_ranks_of_a_host_share_the_count_and_the_work(tmp_path, new_compiler, monkeypatch):
    monkeypatch.setenv("TILEBOOK_COMPILERS", "2")
    builds = [Scripted(tmp_path, str(number)) for number in range(8)]
    futures = [rank.submit(build) for rank in [new_compiler() for _ in range(4)] for build in builds]
    wait_for(lambda: len(tried(tmp_path)) >= 2)
    time.sleep(0.5)  # for any other child to show itself
    assert len(tried(tmp_path)) == 2
    (tmp_path / "gate").touch()
    assert [future.result().name for future in futures] == [build.name for build in builds] * 4
    assert len(tried(tmp_path)) < 2 * len(builds)  # only one that is under way can be compiled twice


def test_a_process_that_keeps_the_slots_stops_no_other_for_good(tmp_path, new_compiler, monkeypatch):
    (tmp_path / "gate").touch()
    monkeypatch.setattr(compiler_module, "_PATIENCE_SECONDS", 0.1)
    with cores.free_slot(1) as taken, cores.free_slot(1) as again:
        assert (taken, again) == (True, False)
        assert new_compiler().submit(Scripted(tmp_path, "build")).result().name == "build"


@pytest.mark.parametrize(
    ("own", "files", "count"),
    [
        ("0::/", {"cpu.max": "800000 100000"}, 8),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 32),
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        # Under version 1, a container has its own group mounted at the root, whatever its name is.
        (
            "4:cpu:/docker/1f\n3:memory:/",
            {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 32),
    ],
)
def test_the_count_follows_the_cpu_quota(own, files, count, tmp_path, monkeypatch):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.delenv("TILEBOOK_COMPILERS")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(128)))
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "_OWN_CGROUPS", tmp_path / "own")
    assert cores.compiler_count() == count


@pytest.mark.parametrize("text", ["0", "-1", "many", "1.5", "100000"])
def test_a_bad_count_is_named(text, monkeypatch):
    monkeypatch.setenv("TILEBOOK_COMPILERS", text)
    with pytest.raises(InputError, match="TILEBOOK_COMPILERS: must be a number"):
        Compiler()
