from __future__ import annotations


def command() -> None:
    """Run a power analysis of 200 t-test designs, beside equal repeats. It takes seconds."""
    from cutline.cli._demo import demo

    for paragraph in demo():
        print(paragraph, end="\n\n", flush=True)
