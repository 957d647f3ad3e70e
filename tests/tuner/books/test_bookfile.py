import json
import subprocess
import sys
import time
import timeit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilebook import InputError
from tilebook.kernels.gpus import H100, Gpu, gpu_named
from tilebook.tuner.books.book import Book, Entry
from tilebook.tuner.books.bookfile import dump_book, id_of, parse_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.ops import space_of


def gemm(m, n=256, **fields):
    return make_problem(m, n, 512, **{"gpu": "h100"} | fields)


def entry_for(problem, time_us=10.0, **changes):
    space = space_of(problem)
    return Entry(space.revision, space.describe(space.baseline(problem), problem), time_us, 12.5)._replace(**changes)


def book_of(*problems):
    book = Book()
    for problem in problems:
        book.add(problem, entry_for(problem))
    return book


def edited(edit):
    document = json.loads(dump_book(book_of(gemm(16)), H100))
    edit(document)
    return json.dumps(document).encode()


def shape(document):
    return document["shapes"][0]


def row(document):
    return shape(document)["entries"][0]


def config(document):
    return document["configs"][row(document)[2]]


def test_a_book_comes_back_with_its_revisions_in_order():
    book = book_of(gemm(16), gemm(16, groups=8), gemm(64, space="classic"), gemm(16, num_sms=112, timing="plain"))
    for revision in ("zzz", "aaa"):
        book.add(gemm(32), entry_for(gemm(32), revision=revision, baseline_us=None))
    frozen = parse_book(data := dump_book(book, H100))
    assert (frozen.id, frozen.gpu, frozen.left_out) == (id_of(data), H100, 0)
    assert sorted(frozen.book, key=repr) == sorted(book, key=repr)
    assert [entry.revision for entry in frozen.book.series(gemm(32))[32]] == ["aaa", "zzz"]


def test_the_id_follows_the_content_and_nothing_else():
    problems = [gemm(16), gemm(1), gemm(300, 512)]
    data = dump_book(book_of(*problems), H100)
    assert dump_book(book_of(gemm(8, gpu="h200"), *reversed(problems)), H100) == data
    restyled = b"\xef\xbb\xbf" + json.dumps(json.loads(data), indent=4).replace("\n", "\r\n").encode()
    assert parse_book(restyled).id == id_of(data) != parse_book(data.replace(b"10.0", b"10.5")).id


def test_format_1_keeps_its_ids():
    book = Book()
    book.add(gemm(16), Entry("old", {"stages": 4, "block_m": 64, "swap": False}, 10, None))
    assert id_of(dump_book(book, H100)) == "80ee8725c81b7e3f"


def test_a_new_entry_adds_lines_and_moves_none():
    before, after = (
        {line.rstrip(b",") for line in dump_book(book_of(*map(gemm, ms)), H100).splitlines()}
        for ms in ((1, 16, 4096), (1, 16, 128, 4096))
    )
    assert before < after
    assert len(after - before) <= 2  # the entry, and its config


def test_an_empty_book_teaches_its_gpu_and_overrules_no_known_one():
    acme = Gpu("Acme Bookworm", 90, 100, 232_448)
    assert parse_book(dump_book(Book(), acme)).gpu == acme == gpu_named("acme-bookworm")
    parse_book(dump_book(Book(), Gpu(H100.name, 80, 7, 1024)))
    assert gpu_named("h100") == H100


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not a Tilebook book"),
        (edited(lambda d: d.update(tilebook_book=3, more=1)), "has format 3"),
        (edited(lambda d: d["gpu"].update(num_sms=0)), "gpu must have"),
        (edited(lambda d: d["gpu"].update(name="h100")), "must be spelt"),
        (edited(lambda d: d["shapes"].append(shape(d))), "repeats an earlier shape"),
        (edited(lambda d: shape(d).update(k=100)), "illegal k"),
        (edited(lambda d: shape(d).update(op="gem")), "illegal op"),
        (edited(lambda d: shape(d).update(num_sms=133)), "illegal num_sms"),
        (edited(lambda d: shape(d)["entries"].append(row(d))), "entries[1] repeats"),
        (edited(lambda d: row(d).__setitem__(0, 2**31)), "m from 1"),
        (edited(lambda d: row(d).__setitem__(3, float("nan"))), "positive numbers"),
        (edited(lambda d: d["configs"].clear()), "does not have"),
        (edited(lambda d: config(d).update(stages=99)), "illegal config: stages"),
        (edited(lambda d: config(d).update(stages="4")), "illegal config"),
        (edited(lambda d: config(d).update(novel=1)), "illegal config"),
        (edited(lambda d: config(d).update(multicast_operand="a\n#define X")), "plain word"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_book_is_one_line_that_names_the_cause(data, words):
    with pytest.raises(InputError) as caught:
        parse_book(data)
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_config_names_its_own_ops_alternative_or_none():
    def read_back(instead):
        book, entry = Book(), entry_for(problem := gemm(16, op="gemm_bf16"))
        book.add(problem, entry._replace(config=entry.config | {"instead": instead}))
        return resolve(problem, [parse_book(dump_book(book, H100)).book]).config["instead"]

    assert [read_back("cublas"), read_back("")] == ["cublas", ""]
    for instead in "no", "vllm", 7, None:
        with pytest.raises(InputError, match="instead must be 'cublas' or empty"):
            read_back(instead)


def test_another_revisions_config_is_kept_for_it_and_never_used_here():
    def edit(document):
        row(document)[1] = "newer"
        config(document).update(novel=1)

    book = parse_book(edited(edit)).book
    assert resolve(gemm(16), [book], "newer").config["novel"] == 1
    assert resolve(gemm(16), [book]).source == "predicted"


def test_another_releases_space_is_left_out_and_still_counts_for_the_id():
    def edit(document):
        row(document)[1] = "newer"
        shape(document).update(space="wide")

    frozen = parse_book(edited(edit))
    assert (list(frozen.book), frozen.left_out) == ([], 1)
    assert frozen.id != id_of(dump_book(Book(), H100))


def foreign(config, op="their_kernel"):
    book = Book()
    book.add(gemm(16)._replace(op=op), Entry("theirs", config, 10.0, None))
    return book


@pytest.mark.parametrize(
    ("book", "version"),
    [
        (foreign({"a": 1, "b": True, "c": "word"}), 1),
        (foreign({}, op="x" * 256), 2),
        *((foreign({"a": value}), 2) for value in (-1, 2**31, 1.0, None, "", "two words")),
    ],
)
def test_an_op_without_code_is_kept_in_the_lowest_format_that_can_express_it(book, version):
    frozen = parse_book(data := dump_book(book, H100))
    assert (json.loads(data)["tilebook_book"], frozen.id, repr(list(frozen.book))) == (
        version,
        id_of(data),
        repr(list(book)),
    )


@pytest.mark.parametrize("value", [[1], {}, float("inf"), 2**63, "x" * 201, "a\nb"])
def test_a_config_holds_only_short_scalars(value):
    with pytest.raises(InputError, match="which is not a finite number"):
        parse_book(dump_book(foreign({"a": None}), H100).replace(b": null", f": {json.dumps(value)}".encode()))


def test_configs_are_shared_only_if_their_types_match():
    book, good = Book(), entry_for(gemm(16))
    book.add(gemm(16), good._replace(revision="old", config=good.config | {"swap": int(good.config["swap"])}))
    book.add(gemm(16), good)
    assert resolve(gemm(16), [parse_book(dump_book(book, H100)).book]).source == "measured"


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.data(), st.none() | st.integers(-1, 300) | st.floats() | st.text(max_size=3) | st.sampled_from([[], {}]))
def test_no_edit_raises_anything_else_or_yields_an_illegal_config(data, value):
    def edit(document):
        part = data.draw(st.sampled_from([document, shape(document), row(document), config(document)]))
        part[data.draw(st.sampled_from(list(part) if isinstance(part, dict) else range(len(part))))] = value

    try:
        book = parse_book(edited(edit)).book
    except InputError:
        return
    for problem, entry in book:
        assert entry.revision != space_of(problem).revision or space_of(problem).legal(entry.config, problem)


def test_5000_entries_parse_in_a_fifth_of_a_second():
    data = dump_book(book_of(*(gemm(m, 128 * n) for m in range(1, 101) for n in range(1, 51))), H100)
    # Processor time, so that other work on the machine does not count.
    assert min(timeit.repeat(lambda: parse_book(data), timer=time.process_time, number=1, repeat=5)) < 0.2


def test_it_needs_only_the_base_install():
    heavy = "{'torch', 'pydantic', 'sqlalchemy'}"
    code = f"import sys, tilebook.tuner.books.bookfile; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def test_a_book_saved_as_utf_16_is_the_same_book():
    data = dump_book(book_of(gemm(16)), H100)
    assert parse_book(data.decode().encode("utf-16")).id == id_of(data)


@given(st.floats(0, 1e12, exclude_min=True, exclude_max=True), st.floats(allow_nan=False, allow_infinity=False))
@settings(deadline=None, derandomize=True, database=None)
def test_any_number_is_read_as_it_was_written(time_us, value):
    book = Book()
    book.add(gemm(16)._replace(op="theirs"), Entry("theirs", {"a": value + 0.0, "b": 2**63 - 1}, time_us, None))
    assert parse_book(data := dump_book(book, H100)).id == id_of(data)


_UNDER_A_CAP = """
import resource, sys
from tilebook import InputError
from tilebook.tuner.books.bookfile import parse_book

resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
book, lists = sys.stdin.buffer.read(), b"[]," * 21_000_000
for place, filler in [
    (b'"shapes": [', lists),
    (b'"entries": [', lists),
    (b'"entries": [', b"0," * 31_000_000),
    (b'"stages": ', b"[" + lists + b'0], "a": '),
    (b'"arch": ', b"[" + lists + b'0], "a": '),
    (b'"tilebook_book": 1,', b'"more": [' + lists + b"0],"),
    (b'"configs": {', b'"a":{},' * 9_000_000),
]:
    try:
        parse_book(book.replace(place, place + filler))
    except InputError as error:
        print(error)
"""


def test_63_mb_of_small_values_are_refused_in_any_place_under_a_cap_of_1_gb():
    data = dump_book(book_of(gemm(16)), H100)
    done = subprocess.run([sys.executable, "-P", "-c", _UNDER_A_CAP], input=data, capture_output=True)
    causes = "shapes[0] is malformed", "entries or", "entries[0] must", "KiB", "KiB", "`more`", "or configs"
    lines = done.stdout.decode().splitlines()
    assert [cause for cause, line in zip(causes, lines, strict=False) if cause in line] == list(causes), done
