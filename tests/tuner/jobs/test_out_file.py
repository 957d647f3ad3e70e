"""When results reach the book file."""

from types import SimpleNamespace

from tilebook.kernels.gpus import H100
from tilebook.tuner.books.bookfile import parse_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.results import Result
from tilebook.tuner.jobs import file_job
from tilebook.tuner.ops import space_of


def test_the_first_result_is_written_at_once_and_later_ones_every_few_seconds(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEBOOK_CACHE", str(tmp_path))
    file, written = file_job.OutFile(tmp_path / "book.json", H100), []
    for m, now in enumerate((0.0, 0.1, 1.9, 2.1, 2.2), 1):
        monkeypatch.setattr(file_job, "time", SimpleNamespace(monotonic=lambda now=now: now))
        space = space_of(problem := make_problem(m, 256, op="quantize", gpu="h100"))
        file.add(Result(problem, space.revision, space.predict(problem).fields(), 2.0, 0.0, None, (), "", ""))
        written.append(len(list(parse_book(file.path.read_bytes()).book)))
    assert written == [1, 1, 1, 4, 4]
