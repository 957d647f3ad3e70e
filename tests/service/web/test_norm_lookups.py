"""Norms are stored and served as the GEMMs are, with no k."""

from support.servers import result_for
from tilebook.tuner.books.keys import make_problem


def test_each_type_keeps_its_own_result_and_too_many_rows_are_refused(site):
    times = {"bf16": 2.0, "fp32": 3.0}
    site.add(*(result_for(make_problem(128, 4096, op="layernorm", dtype=t, gpu="h100"), us) for t, us in times.items()))
    http = site.serve().http  # started afterwards, so it has only the database to go by

    def ask(**fields):
        return http.get("/v1/config", params={"op": "layernorm", "m": 128, "n": 4096, "gpu": "h100"} | fields)

    assert {dtype: ask(dtype=dtype).json()["time_us"] for dtype in times} == times
    assert ask(dtype="fp16").json()["source"] == "predicted"
    assert ask(m=2**31).is_client_error
