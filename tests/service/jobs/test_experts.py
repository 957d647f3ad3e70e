"""A model's expert layer, from its job to the answers, the misses and the dashboard's curve."""

from support.servers import SMALL_MODEL, wait_for


def test_a_models_expert_layer_is_tuned_served_and_drawn_over_its_floor(site):
    server = site.serve(gpus=1)
    model = SMALL_MODEL | {"num_local_experts": 8, "num_experts_per_tok": 2}
    job = server.tune(model=model, ep=2, tp=2, m=[1, 20], op="experts")
    assert (job.status, job.timed) == ("done", 2)

    sizes = model["intermediate_size"], model["hidden_size"], 4

    def ask(m):
        return server.client.best_config(m, *sizes, op="experts", variant="top_k=2,total=8")

    assert [ask(m).source for m in (24, 20, 64)] == ["measured", "nearest", "predicted"]
    wait_for(lambda: ask(64).source == "measured")
    family = ask(1).problem._asdict()
    del family["m"]
    points = server.http.get("/v1/curve", params=family).raise_for_status().json()["points"]
    assert [point["m"] for point in points] == [1, 24, 64]
    assert 0 < points[0]["floor_us"] < points[-1]["floor_us"]
