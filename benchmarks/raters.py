"""Verdicts against the known truth, at three votes an item, on logs that say who voted.

Usage: python benchmarks raters DATA [RUNS]    (needs `pip install crowd-kit`)
       python benchmarks raters suspects [RUNS]

A ticket can go only to a rater who rated that item in the log, and gets the answer that they gave.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import cutline
from cutline.study import writes
from cutline.study.raters import Shares

VOTES, ROUNDS = 3, 6


@writes
def ask_those_who_can(study, n, unseen):
    """`ask --raters`, where no rater can take the items that they didn't see."""
    core = study._core
    shares = Shares(core.store, list(unseen), n)
    for rater, positions in unseen.items():
        for position in positions:
            shares.seen[position].add(rater)
    return [(core.ticket(record), record.rater) for record in core.ask(n, only=shares)]


def adaptive(log, random, *, sheets, weigh):
    """Without `sheets`, one of the item's raters answers, at random."""
    items = random.permutation(log.item.unique()).tolist()
    votes = {item: dict(zip(rows.rater, rows.value, strict=True)) for item, rows in log.groupby("item")}
    unseen = {
        rater: {k for k, item in enumerate(items) if rater not in votes[item]}
        for rater in random.permutation(log.rater.unique()).tolist()
    }
    most = min(map(len, votes.values()))
    study = cutline.Study(
        items, threshold=0.5, budget=VOTES * len(items), max_per_item=most, weigh_raters=weigh
    )
    size = study.budget // ROUNDS
    while study.remaining:
        asked = (
            ask_those_who_can(study, size, unseen) if sheets else [(each, None) for each in study.ask(size)]
        )
        assert asked
        for ticket, rater in asked:
            rater = rater or str(random.choice(list(votes[ticket.item])))
            study.tell(ticket, votes[ticket.item].pop(rater), rater=rater)
    result = study.result()
    return {each.item: each.side == "above" for each in result}, result.expected_errors / len(items)


def fixed(log, random, aggregator):
    chosen = log.groupby("item").sample(VOTES, random_state=random)
    labels = aggregator.fit_predict(
        chosen.rename(columns={"item": "task", "rater": "worker", "value": "label"})
    )
    return labels.to_dict(), np.nan


def truths(folder, runs=10):
    from crowdkit.aggregation import DawidSkene, MajorityVote

    ways = {
        "three votes each, majority": lambda *given: fixed(*given, MajorityVote()),
        "three votes each, crowd-kit's Dawid-Skene": lambda *given: fixed(*given, DawidSkene(n_iter=100)),
        "adaptive, any rater": lambda *given: adaptive(*given, sheets=False, weigh=False),
        "adaptive, any rater, weighed": lambda *given: adaptive(*given, sheets=False, weigh=True),
        "adaptive, even sheets": lambda *given: adaptive(*given, sheets=True, weigh=False),
        "adaptive, weighed and routed": lambda *given: adaptive(*given, sheets=True, weigh=True),
    }
    for name in ("entailment_raters", "bird_raters"):
        log = pd.read_csv(Path(folder) / f"{name}.csv")
        truth = log.groupby("item").truth.first()
        print(f"{name}: share of verdicts that are wrong (and that cutline expected)")
        for way, run in ways.items():
            found = [run(log, np.random.default_rng(seed)) for seed in range(runs)]
            wrong = [(pd.Series(sides).astype(int)[truth.index] != truth).mean() for sides, _ in found]
            expected = np.mean([share for _, share in found])
            print(
                f"  {way:42} {np.mean(wrong):5.1%} ± {np.std(wrong, ddof=1) / runs**0.5:.1%}"
                + ("" if np.isnan(expected) else f"  ({expected:.1%})"),
                flush=True,
            )


def suspects(runs=20):
    """Five raters in three rounds of even sheets. One answers at random, and the rest at each item's rate."""
    names = ["r1", "r2", "r3", "r4", "r5"]
    for items, shape, scored in ((100, 0.3, False), (300, 0.3, False), (300, 1.0, False), (300, 0.3, True)):
        lowest = caught = accused = 0
        for seed in range(runs):
            random = np.random.default_rng(seed)
            rates = random.beta(shape, shape, items)
            features = {"score": rates + random.normal(0, 0.3, items)} if scored else None
            study = cutline.Study(range(items), threshold=0.5, budget=VOTES * items, features=features)
            for _ in range(3):
                for ticket, rater in ask_those_who_can(study, items, {name: set() for name in names}):
                    study.tell(
                        ticket, random.random() < (0.5 if rater == "r3" else rates[ticket.item]), rater=rater
                    )
            rows = study.result().raters
            lowest += min(rows, key=lambda row: row["skill"])["rater"] == "r3"
            caught += rows[2]["suspect"]
            accused += sum(row["suspect"] for row in rows) - rows[2]["suspect"]
        print(
            f"{items} items, rates Beta({shape}, {shape}){', with a feature' * scored}: "
            f"lowest in skill {lowest} of {runs}, "
            f"suspect {caught} of {runs}; careful raters suspect {accused} of {4 * runs}",
            flush=True,
        )


if __name__ == "__main__":
    counts = map(int, sys.argv[2:])
    suspects(*counts) if sys.argv[1] == "suspects" else truths(sys.argv[1], *counts)
