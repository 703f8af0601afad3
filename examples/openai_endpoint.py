"""Which prompts does a model pass often enough? For any OpenAI-compatible endpoint. Needs httpx.

    python examples/openai_endpoint.py questions.jsonl --base-url URL --model NAME --budget 2000

Each line of the file is like {"id": "q1", "prompt": "What is 6 times 7?", "answer": "42"}. If the endpoint
wants a key, put it in the environment as API_KEY.
"""

import argparse
import asyncio
import json
import os
import re
import sys
from pathlib import Path

import httpx

import cutline


def is_right(reply: str, answer: str) -> bool:
    """Put your own grader here."""
    return re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", reply, re.IGNORECASE) is not None


async def classify(given: argparse.Namespace) -> cutline.Result:
    with given.questions.open(encoding="utf-8-sig") as lines:
        questions = {row["id"]: row for row in map(json.loads, filter(str.strip, lines))}
    key = os.environ.get("API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    takes_seed = True

    async with httpx.AsyncClient(base_url=given.base_url, headers=headers, timeout=120) as client:

        async def passes(question: dict[str, str], ticket: cutline.Ticket) -> bool:
            nonlocal takes_seed
            request = {"model": given.model, "messages": [{"role": "user", "content": question["prompt"]}]}
            # A seed for each repeat also keeps a cache from giving one reply again and again.
            seed = {"seed": ticket.repeat} if takes_seed else {}
            response = await client.post("chat/completions", json=request | seed)
            if seed and response.status_code in (400, 422):
                response = await client.post("chat/completions", json=request)
                takes_seed = takes_seed and response.is_error
            if response.is_error:
                # httpx's own message leaves out the body, which says why.
                reason = f"{response.status_code} {response.text}"
                raise httpx.HTTPStatusError(reason, request=response.request, response=response)
            reply = response.json()["choices"][0]["message"]["content"]
            return is_right(reply or "", str(question["answer"]))

        return await cutline.aclassify(
            passes,
            questions,
            threshold=given.threshold,
            budget=given.budget,
            workers=given.workers,
            retries=given.retries,
            pass_ticket=True,
            storage=given.study,
            name=given.model,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--base-url", required=True, help="the part before /chat/completions")
    parser.add_argument("--model", required=True)
    parser.add_argument("--budget", type=int, required=True, help="how many replies, in all")
    parser.add_argument(
        "--threshold", type=float, nargs="+", default=0.8, help="a pass rate, or two for a band"
    )
    parser.add_argument("--workers", type=int, default=16, help="how many requests at once")
    parser.add_argument("--retries", type=int, default=3, help="how many more tries a failed request gets")
    parser.add_argument("--study", help="a file to keep the results in, and to resume from, by model")
    try:
        print(asyncio.run(classify(parser.parse_args())))
    except cutline.CutlineError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
