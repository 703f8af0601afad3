"""Which questions does a small real model get right at least half the time? Needs torch and transformers.

python examples/local_model.py [BUDGET]

The first run downloads the model, about 270 MB. It runs on a CPU.
"""

import re
import sys

from transformers import pipeline, set_seed

import cutline

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = {
    "Australia": "Canberra",
    "Canada": "Ottawa",
    "Egypt": "Cairo",
    "France": "Paris",
    "Japan": "Tokyo",
    "Kenya": "Nairobi",
    "Morocco": "Rabat",
    "Nigeria": "Abuja",
    "Norway": "Oslo",
    "Peru": "Lima",
    "Turkey": "Ankara",
    "Vietnam": "Hanoi",
}
PAIRS = [
    (2, 3),
    (4, 4),
    (5, 9),
    (6, 7),
    (8, 3),
    (9, 9),
    (11, 4),
    (12, 12),
    (13, 6),
    (17, 8),
    (25, 4),
    (38, 27),
]
ANSWERS = {
    **{f"What is the capital of {country}?": city for country, city in CAPITALS.items()},
    **{f"What is {a} + {b}?": str(a + b) for a, b in PAIRS},
    **{f"What is {a} times {b}?": str(a * b) for a, b in PAIRS},
}


def main() -> None:
    budget = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    generate = pipeline("text-generation", model=MODEL, dtype="float32")
    set_seed(0)

    def is_right(question: str) -> bool:
        chat = [{"role": "user", "content": question}]
        (output,) = generate(chat, max_new_tokens=24, do_sample=True, temperature=0.8)
        reply = output["generated_text"][-1]["content"]
        return re.search(rf"\b{ANSWERS[question]}\b", reply) is not None

    result = cutline.classify(is_right, list(ANSWERS), threshold=0.5, budget=budget)
    print(result)
    print("\nRight less than half the time:", *result.below, sep="\n  ")


if __name__ == "__main__":
    main()
