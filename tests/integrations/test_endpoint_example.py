"""examples/openai_endpoint.py, against a server that the test starts."""

import json
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from cutline.runners import calls

pytest.importorskip("httpx")

EXAMPLE = Path(__file__).parents[2] / "examples" / "openai_endpoint.py"


class Endpoint(BaseHTTPRequestHandler):
    """It knows "easy", knows "middling" on even seeds, and turns its very first request away."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (self.path, self.headers["Authorization"]) != ("/v1/chat/completions", "Bearer right"):
            return self.refuse(401, "The key has expired")
        if request["model"] == "unseeded" and "seed" in request:
            return self.refuse(400, "Unknown field")
        if self.server.busy.acquire(blocking=False):
            return self.send_error(429)
        prompt, seed = request["messages"][0]["content"], request.get("seed", 0)
        self.server.answered.append((prompt, seed))
        reply = "It is 42." if prompt == "easy" or (prompt == "middling" and seed % 2 == 0) else "It is 420."
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())
        return None

    def refuse(self, status, why):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"message": why}}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.busy, server.answered = threading.Lock(), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def example(server, tmp_path, monkeypatch):
    questions = tmp_path / "questions.jsonl"
    rows = [{"id": name, "prompt": name, "answer": 42} for name in ("easy", "middling", "hard")]
    questions.write_text("\n".join(map(json.dumps, rows)) + "\n\n")
    monkeypatch.setattr(calls, "FIRST_BACKOFF", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(key, *arguments):
        monkeypatch.setenv("API_KEY", key)
        where = ["--base-url", f"http://127.0.0.1:{server.server_port}/v1", "--model", "m", "--workers", "4"]
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(questions), *where, *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")

    return run


def test_it_finds_the_prompts_in_a_band(example, server, capsys):
    example("right", "--budget", "60", "--threshold", "0.2", "0.8")
    out = capsys.readouterr().out
    assert len(server.answered) == len(set(server.answered)) == 60
    sides = {tuple(line.split()[:2]) for line in out.splitlines()}
    assert {("easy", "above"), ("middling", "within"), ("hard", "below")} <= sides
    assert "Spent 60 of 60 measurements." in out


def test_a_wrong_key_halts_it_with_the_cause(example):
    with pytest.raises(SystemExit, match=r"401.*The key has expired"):
        example("wrong", "--budget", "1000", "--retries", "0")


def test_models_are_kept_apart_and_one_may_refuse_a_seed(example, server, tmp_path):
    for model in ("m", "unseeded"):
        example("right", "--budget=9", f"--study={tmp_path / 's.db'}", f"--model={model}")
    assert len(server.answered) == 18
