"""Large bodies that are at fault, and the docs behind a proxy."""

import json
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from urllib.parse import urljoin

import pytest
from pydantic import ValidationError

from support.servers import Server
from tilebook.kernels.gpus import H100
from tilebook.service import limits
from tilebook.service.jobs.schemas import JobRequest
from tilebook.service.web.routes.lookups import Batch
from tilebook.service.web.routes.reports import MissReport

SHAPE = {"m": 16, "n": 256, "k": 512}
JUNK = {f"x{index}": 0 for index in range(5000)}


@pytest.fixture(scope="module")
def server(shared_site):
    return shared_site.serve()


@pytest.mark.parametrize(("model", "field"), [(Batch, "queries"), (MissReport, "misses"), (JobRequest, "shapes")])
def test_validation_stops_at_the_first_fault(model, field):
    for body, place in ({field: [SHAPE] + [JUNK | SHAPE] * 100}, (field, 1, "x0")), (JUNK | {field: [SHAPE]}, ("x0",)):
        with pytest.raises(ValidationError) as caught:
            model.model_validate(body)
        assert caught.value.errors()[0]["loc"] == place
        assert caught.value.error_count() < 100


def test_a_list_of_bad_token_counts_is_one_fault():
    with pytest.raises(ValidationError, match="1 validation error"):
        JobRequest.model_validate({"model": {}, "m": [0] * 1000})


def test_a_body_of_countless_objects_is_not_parsed(server):
    body = json.dumps({"queries": [{}] * limits.MAX_BODY_CONTAINERS})
    refused = server.http.post("/v1/config/batch", content=body, headers={"Content-Type": "application/json"})
    assert (refused.status_code, "objects and lists" in refused.json()["detail"]) == (413, True)


def collections_in(schema, models):
    """Each list in a schema, and each object whose keys the caller chooses."""
    if "$ref" in schema:
        schema = models[schema["$ref"].rpartition("/")[2]]
    if schema.get("type") == "array" or isinstance(schema.get("additionalProperties"), dict):
        yield schema
    items = [schema["items"]] if "items" in schema else []
    for inner in *schema.get("properties", {}).values(), *schema.get("anyOf", ()), *items:
        yield from collections_in(inner, models)


def test_every_list_and_dict_that_a_route_takes_states_its_size(server):
    spec = server.http.get("/openapi.json").json()
    bodies = [each["requestBody"] for path in spec["paths"].values() for each in path.values() if "requestBody" in each]
    schemas = [body["content"]["application/json"]["schema"] for body in bodies]
    found = [each for schema in schemas for each in collections_in(schema, spec["components"]["schemas"])]
    assert len(found) > 10
    assert [each for each in found if not {"maxItems", "maxProperties"} & each.keys()] == []


def test_floods_of_values_are_refused_under_a_cap_of_1_gb(site):
    process = site.start("serve", "--port", 0, fresh=True)
    resource.prlimit(process.pid, resource.RLIMIT_AS, (1 << 30, 1 << 30))
    http, flood = Server(process).http, {f"{index:x}": [] for index in range(550_000)}
    with ThreadPoolExecutor(16) as pool:  # as on a busy service, which has started many threads
        list(pool.map(lambda _: http.get("/v1/overview"), range(48)))
    result = {"op": "a.b", "revision": "0" * 16, "config": {}, "time_us": 4}
    in_trial = {"trials": [{"config": flood, "outcome": "timed"}]}
    for path, body, field in [
        ("results", {"gpu": asdict(H100), "results": [result | {"config": flood}]}, "results[0].config"),
        ("results", {"gpu": asdict(H100), "results": [result | in_trial]}, "results[0].trials[0].config"),
        ("jobs", {"model": flood}, "model"),
        ("jobs", {"shapes": [SHAPE], "gpu": ["ab"] * 3_000_000}, "gpu"),
    ]:
        refused = http.post(f"/v1/{path}", json=body)
        assert (refused.status_code, refused.json()["field"]) == (422, field)


def test_the_docs_stay_under_a_proxys_prefix(server):
    spec = urljoin("http://proxy/tuner/docs", re.search(r"url: '(.*)'", server.http.get("/docs").text)[1])
    [base] = server.http.get("/openapi.json").json()["servers"]
    assert (spec, urljoin(spec, base["url"])) == ("http://proxy/tuner/openapi.json", "http://proxy/tuner/")
