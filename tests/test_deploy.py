"""The manifests in `deploy/`: valid for Kubernetes, and true to the commands, settings and routes that they use."""

import copy
import importlib
import os
from pathlib import Path

import httpx
import pytest
import yaml

from support.servers import Server, Site
from tilebook import __version__

FOLDER = Path(__file__).parents[1] / "deploy" / "kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
RESOURCES = {
    resource["metadata"]["name"]: resource
    for name in (*KUSTOMIZATION["resources"], "vllm.yaml")
    for resource in yaml.safe_load_all((FOLDER / name).read_text())
}
PODS = {name: each["spec"]["template"] for name, each in RESOURCES.items() if each["kind"] == "Deployment"}


def container(name):
    (only,) = PODS[name]["spec"]["containers"]
    return only


def environment(name, secret):
    return {
        each["name"]: each["value"] if "value" in each else secret[each["valueFrom"]["secretKeyRef"]["key"]]
        for each in container(name)["env"]
    }


@pytest.mark.parametrize("release", ["1.30", "1.37"])
def test_the_manifests_pass_kubernetes_strict_schemas(release):
    validator = (importlib.import_module if os.environ.get("CI") else pytest.importorskip)("kubernetes_validate")
    for resource in RESOURCES.values():
        assert validator.validate(resource, release, strict=True) == release
    misspelt = copy.deepcopy(RESOURCES["tilebook-web"])
    misspelt["spec"]["template"]["spec"]["securityContext"]["runAsNonroot"] = True
    with pytest.raises(validator.ValidationError):
        validator.validate(misspelt, release, strict=True)


@pytest.mark.parametrize("name", PODS)
def test_no_pod_runs_as_root_or_has_a_secret_written_out(name):
    context = PODS[name]["spec"]["securityContext"]
    assert context["runAsNonRoot"] and context["runAsUser"] > 0
    secrets = [each for each in container(name)["env"] if each["name"].endswith(("_TOKEN", "_DB"))]
    assert {each["valueFrom"]["secretKeyRef"]["name"] for each in secrets} == {"tilebook"}


def test_the_service_selects_the_web_pods_and_the_images_are_this_release():
    selector = RESOURCES["tilebook"]["spec"]["selector"].items()
    assert [name for name, pod in PODS.items() if selector <= pod["metadata"]["labels"].items()] == ["tilebook-web"]
    assert KUSTOMIZATION["images"][0]["newTag"] == container("qwen3-8b")["image"].rpartition(":")[2] == __version__


def test_the_pods_commands_and_settings_make_a_working_service(tmp_path):
    web, worker = container("tilebook-web"), container("tilebook-worker")
    with Site(tmp_path) as site:
        secret = {"database-url": site.database_url, "token": "writer", "read-token": "reader"}
        # Of a flag that is given twice, the last counts.
        process = site.start(*web["args"], "--host", "127.0.0.1", "--port", 0, **environment("tilebook-web", secret))
        site.start(*worker["args"], gpus=1, **environment("tilebook-worker", secret))
        server = Server(process, "writer")
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            assert httpx.get(server.url + web[probe]["httpGet"]["path"]).status_code == 200
        assert server.tune({"m": 16, "n": 256, "k": 512}).timed == 1

        as_vllm = {"Authorization": f"Bearer {environment('qwen3-8b', secret)['TILEBOOK_TOKEN']}"}
        assert httpx.get(f"{server.url}/v1/jobs").status_code == 401
        assert httpx.get(f"{server.url}/v1/jobs", headers=as_vllm).status_code == 200
        assert httpx.post(f"{server.url}/v1/books", headers=as_vllm, json={}).status_code == 403
