"""Large bodies that are at fault, and the docs behind a proxy."""

import json
import re
from urllib.parse import urljoin

import pytest
from pydantic import ValidationError

from tilebook.service import limits
from tilebook.service.jobs.schemas import JobRequest
from tilebook.service.web.routes.lookups import Batch
from tilebook.service.web.routes.misses import MissReport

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


def test_the_docs_stay_under_a_proxys_prefix(server):
    spec = urljoin("http://proxy/tuner/docs", re.search(r"url: '(.*)'", server.http.get("/docs").text)[1])
    [base] = server.http.get("/openapi.json").json()["servers"]
    assert (spec, urljoin(spec, base["url"])) == ("http://proxy/tuner/openapi.json", "http://proxy/tuner/")
