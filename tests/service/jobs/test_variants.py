"""An op that only its record describes, from the command line to a worker and back."""

import json

from support.servers import wait_for


def test_each_variant_is_tuned_missed_and_served_apart(each_site):
    site = each_site
    server = site.serve(gpus=1, FAKE_ROUTED="1")
    (site.folder / "shapes.csv").write_text('m,n,k,variant\n16,256,512,"total=64, top_k=2"\n16,256,512,\n')
    flags = "--shapes", "shapes.csv", "--op", "routed", "--groups", 8, "--variant", "total=128", "--json"
    tune = site.run("tune", *flags, TILEBOOK_URL=server.url)
    assert tune.returncode == 0, tune.err
    times = {result["variant"]: result["time_us"] for result in json.loads(tune.out)["results"]}
    assert list(times) == ["top_k=2,total=64", "top_k=8,total=128"]

    def ask(variant):
        return server.client.best_config(16, 256, 512, 8, op="routed", variant=variant)

    assert {variant: ask(variant).time_us for variant in times} == times
    missed = [ask("total=16"), ask("total=32")]
    assert [answer.source for answer in missed] == ["predicted"] * 2
    wait_for(lambda: all(ask(answer.variant).source == "measured" for answer in missed))
    assert site.timings == 4
