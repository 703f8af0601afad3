from __future__ import annotations


def command() -> None:
    """Find a t-test's smallest sample sizes by simulation, beside equal repeats. It takes seconds."""
    from cutline.cli._demo import demo

    for paragraph in demo():
        print(paragraph, end="\n\n", flush=True)
