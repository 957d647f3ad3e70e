"""Whatever the service accepts, every client can read, and it writes back to the same id."""

import json
import random
from contextlib import suppress

from support.servers import Site, file_of, result_for
from tilebook import InputError
from tilebook.kernels.gpus import H100
from tilebook.tuner.books.bookfile import dump_book, id_of, parse_book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import resolve
from tilebook.tuner.books.shipped import shipped_for
from tilebook.tuner.ops import OPS

SEED, BOOKS = 7, 400
VALUES = [0, 1, 1.0, True, False, -1, -0.0, 3, 64, 2**31, 0.5, 1e22, None, "", "a", "1", "two words", "é", [], {}]
TIMES = [1, 10.0, 0.1 + 0.2, 1e-2, 1e9, 5e-324, 1e300, 0, -1, None, True, "1"]
KEYS = {
    "op": ["gemm", "softmax", "theirs", "their.module:kernel", "x" * 65, ""],
    "variant": ["", "H=32", "b=1, a=2", "a"],
    "dtype": ["fp8", "bf16", "fp4"],
    "space": ["full", "classic", "triton", "wide"],
    "timing": ["plain", "cold"],
    "num_sms": [0, 1, 112, 133],
    "groups": [0, 2, 4097],
    "k": [0, 100, 128],
    "n": [0, 8, 2**20, 2**20 + 8],
}


def seeds():
    """A legal result of each op and space that is shipped, and of every other op that needs no variant."""
    problems = {(each.op, each.space): each for frozen in shipped_for(H100) for each, _ in frozen.book}
    for op in OPS.values():
        for space in op.spaces:
            with suppress(InputError):
                problem = make_problem(16, 1024, 1024 if op.uses_k else None, op=op.name, space=space, gpu="h100")
                problems.setdefault((op.name, space), problem)
    return [result_for(problem) for _, problem in sorted(problems.items())]


def edit(document, rng):
    shape = rng.choice(document["shapes"])
    row, config = rng.choice(shape["entries"]), rng.choice(list(document["configs"].values()))
    match rng.randrange(7):
        case 0:
            config[rng.choice([*config, "novel"])] = rng.choice(VALUES)
        case 1:  # equal, and of another type
            name = rng.choice(list(config))
            config[name] = rng.choice([int, float])(config[name]) if type(config[name]) in (int, bool) else 1
        case 2:
            row[rng.choice([3, 4])] = rng.choice(TIMES)
        case 3:
            name = rng.choice(list(KEYS))
            shape[name] = rng.choice(KEYS[name])
        case 4:
            row[0] = rng.choice([0, 1, 7, 2**24, 2**24 + 1, True, 1.0])
        case 5:
            shape["entries"].append([row[0], "other", rng.choice(list(document["configs"])), *row[3:]])
        case 6:
            document["gpu"][rng.choice(["arch", "num_sms", "smem_bytes"])] = rng.choice([0, 1, 80, 200])


def random_book(results, rng):
    document = json.loads(file_of(*rng.sample(results, 2)))
    document["tilebook_book"] = rng.choice([document["tilebook_book"], 2])
    for shape in document["shapes"]:
        shape["entries"][0][1] = rng.choice([shape["entries"][0][1], "old", "older"])
    for _ in range(rng.randrange(4)):
        edit(document, rng)
    return json.dumps(document, indent=rng.choice([None, 1])).encode()


def test_a_client_reads_what_the_service_has_accepted(tmp_path):
    rng, results, accepted = random.Random(SEED), seeds(), 0
    with Site(tmp_path) as site:
        server = site.serve()
        for _ in range(BOOKS):
            data = random_book(results, rng)
            try:
                imported = server.client.import_book(data)
            except InputError:
                continue
            accepted += 1
            frozen = parse_book(stored := server.client.book(book_id=imported.id).data)
            assert imported.id == frozen.id == id_of(stored) == id_of(dump_book(frozen.book, frozen.gpu)), data
            for problem, _ in frozen.book:
                resolve(problem, [frozen.book])
            if accepted % 20 == 0:  # each result buries another, so the live book is read along the way
                live = server.client.book("h100")
                assert live.etag == f'"{parse_book(live.data).id}"'
        assert BOOKS / 4 < accepted < BOOKS * 3 / 4
        live = parse_book(server.client.book("h100").data)
        assert server.client.import_book(dump_book(live.book, H100)).added == live.left_out == 0
