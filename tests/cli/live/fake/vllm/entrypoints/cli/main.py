"""`vllm serve` around the fake engine. It streams as the real one does, so vLLM's own client can load it too."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import entry_points

from vllm import LLM


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, *chunks):
        self.send_response(status)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk.encode())

    def do_GET(self):
        self.reply(200 if self.path == "/health" else 404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert body["model"] == flags["served-model-name"]
        if self.path == "/tokenize":
            return self.reply(200, json.dumps({"tokens": engine.get_tokenizer().encode(body["prompt"])}))
        if "prompt_logprobs" in body:
            steps = [step and {id: {"logprob": step[id]} for id in step} for step in engine.read(body["prompt"])]
            return self.reply(200, json.dumps({"choices": [{"prompt_logprobs": steps}]}))
        assert (body["stream"], body["ignore_eos"], body["temperature"]) == (True, True, 0)
        count = body["max_tokens"]
        engine.note(request=[len(body["prompt"]), count], first=body["prompt"][0])
        if engine.fault == "refuse" and count > 30:  # the warm-up's replies are shorter
            print("ERROR [core.py:1] RuntimeError: an illegal memory access\nEngineDeadError: See above", flush=True)
            return self.reply(500)
        events = [{"choices": [{"text": " t1"}]}] * count + [{"choices": [], "usage": {"completion_tokens": count}}]
        events = events[:-3] if engine.fault == "cut" else events
        return self.reply(200, *(f"data: {json.dumps(event)}\n\n" for event in events), "data: [DONE]\n\n")


class Server(ThreadingHTTPServer):
    request_queue_size = 128


_, command, model, *words = sys.argv
flags = {
    word[2:]: True if after.startswith("--") else after
    for word, after in zip(words, [*words[1:], "--"], strict=True)
    if word.startswith("--")
}
print("ImportError: torchcodec is missing, which does no harm")
for plugin in entry_points(group="vllm.general_plugins", name="tilebook_bench"):
    plugin.load()()
engine = LLM(model, **{name.replace("-", "_"): value for name, value in flags.items()})
sys.stdout.flush()
Server((flags["host"], int(flags["port"])), Handler).serve_forever()
