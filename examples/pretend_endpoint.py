"""A stand-in for an OpenAI-compatible endpoint, to try docs/evals.md without a key or a bill.

    python examples/pretend_endpoint.py
    export BASE_URL=http://127.0.0.1:8000/v1

It answers "What is A times B?", and is more often wrong the longer the numbers are. The model "week-2" has
got worse at products that end in 0. It counts tokens, and turns away every hundredth request.
"""

import itertools
import json
import random
import re
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Dollars a token, of the prompt and of a reply.
PRICES = 3e-6, 15e-6


class Endpoint(ThreadingHTTPServer):
    """`bills` has the dollars of each answered request, by model."""

    request_queue_size = 64

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.bills: defaultdict[str, list[float]] = defaultdict(list)
        self.requests, self.turned_away, self.closed_until = itertools.count(1), 0, 0.0


class Handler(BaseHTTPRequestHandler):
    server: Endpoint

    def do_POST(self) -> None:
        request, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        if next(server.requests) % 100 == 0:
            server.closed_until = time.monotonic() + 0.2
        if (seconds := server.closed_until - time.monotonic()) > 0:
            server.turned_away += 1
            self.answer(
                429, {"error": "rate limit"}, {"Retry-After": "1", "Retry-After-Ms": f"{seconds * 1e3:.0f}"}
            )
            return
        model, prompt = request["model"], request["messages"][0]["content"]
        a, b = map(int, re.findall(r"\d+", prompt))
        digits = len(f"{a}{b}")
        chance = random.Random(prompt).betavariate(30 / digits**2, 0.1 * digits)
        if model == "week-2" and a * b % 10 == 0:
            chance /= 3
        # Like vLLM, it gives reply i the seed + i.
        seed = request.get("seed", random.getrandbits(60))
        draws = [random.Random(f"{model} {prompt} {seed + i}").random() for i in range(request.get("n", 1))]
        replies = [f"It is {a * b + 10 * (draw > chance)}." for draw in draws]
        usage = {"prompt_tokens": 1200, "completion_tokens": len(replies) * digits**2}
        server.bills[model].append(
            usage["prompt_tokens"] * PRICES[0] + usage["completion_tokens"] * PRICES[1]
        )
        self.answer(
            200, {"choices": [{"message": {"content": text}} for text in replies], "usage": usage}, {}
        )

    def answer(self, status: int, body: object, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    Endpoint(8000).serve_forever()
