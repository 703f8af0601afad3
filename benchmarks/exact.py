"""Exact labels beside a cheap score, against what users would otherwise run.

Usage: python benchmarks exact errors|labels|failures|overall DATA [RUNS]
       python benchmarks exact shapes [RUNS]
       python benchmarks exact million

It needs `pip install scikit-learn bargain ppi-python`. BARGAIN gets an oracle that reads the file.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import cutline

BOTH = {"precision": 0.9, "recall": 0.9}
GUARANTEES = {"entity": BOTH, "relation": BOTH, "misinfo": {"accuracy": 0.9}}


def data_sets(folder):
    for name in GUARANTEES:
        table = pd.read_csv(Path(folder) / f"{name}_scores.csv")
        yield name, table.label.to_numpy().astype(int), table.score.to_numpy()


def started(scores, seed, budget=None, **settings):
    settings = {"budget": budget or len(scores), "features": {"score": scores}, "seed": seed, **settings}
    return cutline.Study(range(len(scores)), exact=True, **settings)


def label(study, labels, size):
    while tickets := study.ask(size):
        study.tell_many((ticket, int(labels[ticket.item])) for ticket in tickets)
    return study.result()


def above_in(result):
    return np.isin(np.arange(len(result)), result.above)


def holds(above, labels, guarantee):
    right = np.count_nonzero(above & (labels == 1))
    levels = {
        "precision": right / above.sum(),
        "recall": right / labels.sum(),
        "accuracy": np.mean(above == labels),
    }
    return all(levels[name] >= level - 1e-9 for name, level in guarantee.items())


def mean_text(values, places=0):
    return f"{np.mean(values):,.{places}f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.{places}f}"


def uncertainty_sampling(labels, scores, budget, seed, trusts_score):
    """Twenty labels at a time, nearest to even odds. Until both kinds are seen, at random or by the score."""
    from sklearn.linear_model import LogisticRegression

    random, known = np.random.default_rng(seed), np.zeros(len(labels), bool)
    x, ties = logit(scores.clip(1e-9, 1 - 1e-9))[:, None], random.random(len(labels))
    while True:
        is_mixed = len(set(labels[known])) == 2
        chances = (
            LogisticRegression().fit(x[known], labels[known]).predict_proba(x)[:, 1] if is_mixed else scores
        )
        if known.sum() >= budget:
            return np.count_nonzero(((chances >= 0.5) != labels)[~known])
        known[np.lexsort((ties, np.abs(chances - 0.5) * (is_mixed or trusts_score), known))[:20]] = True


def errors(folder, runs=10):
    print("Wrong verdicts at a fixed budget: cutline (and what it expected), logistic uncertainty sampling")
    print("from a random start, and from the items whose scores are nearest to a half")
    for name, labels, scores in data_sets(folder):
        for budget in (200, 500, 1000):
            results = [
                label(started(scores, seed, budget, threshold=0.5), labels, 10) for seed in range(runs)
            ]
            ours = [np.count_nonzero(above_in(result) != labels) for result in results]
            expected = np.mean([result.expected_errors for result in results])
            theirs = [
                mean_text(
                    [uncertainty_sampling(labels, scores, budget, seed, trusts) for seed in range(runs)], 1
                )
                for trusts in (False, True)
            ]
            print(
                f"  {name:9}{budget:5}  {mean_text(ours, 1)} ({expected:.0f})",
                *theirs,
                sep="  ",
                flush=True,
            )


def made_up(shape, seed, items=6000):
    """Each item's true chance, about one in thirty on average, and its score."""
    random = np.random.default_rng([seed, 1])
    is_hard = random.random(items) < 0.04
    log_odds = np.where(is_hard, random.normal(1, 2.5, items), random.normal(-6.5, 1.8, items))
    chances = expit(log_odds)
    return {
        "calibrated": (chances, chances),
        "overconfident": (chances, expit(2.2 * log_odds + 1.5)),
        "useless": (np.full(items, chances.mean()), chances),
        "wrong at the top": (np.where(log_odds > np.quantile(log_odds, 0.995), 0.4, chances), chances),
        "timid at the ends": (chances, expit(4 * np.arcsinh(log_odds / 1.5))),
        "a floor of noise": (0.002 + 0.996 * chances, expit(1.5 * log_odds)),
    }[shape]


def shapes(runs=20):
    print("Expected errors over those that the true chances give, at 500 labels: median (quartiles)")
    tails = "wrong at the top", "timid at the ends", "a floor of noise"
    for shape in ("calibrated", "overconfident", "useless", *tails):
        ratios = []
        for seed in range(int(runs)):
            chances, scores = made_up(shape, seed)
            labels = np.random.default_rng(seed).random(len(chances)) < chances
            result = label(started(scores, seed, 500, threshold=0.5), labels, 10)
            wrong = np.where(above_in(result), 1 - chances, chances)[[not each.n for each in result]]
            ratios.append(result.expected_errors / wrong.sum())
        low, middle, high = np.quantile(ratios, [0.25, 0.5, 0.75])
        print(f"  {shape:18}{middle:.2f} ({low:.2f} to {high:.2f})", flush=True)


def bargain(labels, scores, guarantee, seed):
    """How many labels the package takes."""
    import BARGAIN

    class Proxy(BARGAIN.Proxy):
        def get_preds_and_scores(self, indexes, records):
            chances = scores[np.asarray(records, int)]
            return (chances >= 0.5).astype(int), np.maximum(chances, 1 - chances)

    class Oracle(BARGAIN.Oracle):
        def get_pred(self, records, indexes=None):
            self.preds_dict.update(dict.fromkeys(np.asarray(records).tolist()))
            return labels[np.asarray(records, int)]

        def is_answer_correct(self, indexes, records, predictions):
            return self.get_pred(records) == predictions

    method, oracle = BARGAIN.BARGAIN_A if "accuracy" in guarantee else BARGAIN.BARGAIN_PR, Oracle()
    cascade = method(Proxy(), oracle, target=max(guarantee.values()), delta=0.05, verbose=False, seed=seed)
    with np.errstate(divide="ignore"):
        cascade.process(np.arange(len(labels)))
    return oracle.get_number_preds()


def labels_needed(folder, runs=20):
    print("Labels for a guarantee: cutline, 20 at a time and in sheets of 1,000; BARGAIN; first over last")
    ratios = []
    for name, labels, scores in data_sets(folder):
        settings = {"threshold": 0.5, "guarantee": GUARANTEES[name]}
        live, sheets = (
            [label(started(scores, seed, **settings), labels, size).spent for seed in range(runs)]
            for size in (20, 1000)
        )
        theirs = [bargain(labels, scores, GUARANTEES[name], seed) for seed in range(runs)]
        ratios.append(np.mean(live) / np.mean(theirs))
        print(
            f"  {name:9}", *map(mean_text, (live, sheets, theirs)), f"{ratios[-1]:.2f}", sep="  ", flush=True
        )
    print(f"Geometric mean: {np.exp(np.log(ratios).mean()):.2f}")


def failures(folder, runs=100):
    print(f"Runs of {runs} in which a guarantee that was claimed is false; and the labels that it took")
    for name, labels, scores in data_sets(folder):
        spoiled = {
            "real": scores,
            "useless": np.random.default_rng(0).permutation(scores),
            "reversed": 1 - scores,
        }
        for how, given in spoiled.items():
            settings = {"threshold": 0.5, "guarantee": GUARANTEES[name]}
            results = [label(started(given, seed, **settings), labels, len(labels)) for seed in range(runs)]
            assert all(result.guaranteed for result in results)
            false = sum(not holds(above_in(result), labels, GUARANTEES[name]) for result in results)
            print(
                f"  {name:9}{how:9}{false:3}  {mean_text([result.spent for result in results])}", flush=True
            )


def overall(folder, runs=100, budget=500):
    from ppi_py import ppi_mean_ci

    print(f"The 95% interval of the mean from {budget} labels, as width (coverage): cutline, PPI++, ratio")
    for name, labels, scores in data_sets(folder):
        ours, theirs = [], []
        for seed in range(runs):
            found = label(started(scores, seed, budget, aim="overall"), labels, budget // 5).overall
            known = np.random.default_rng(seed).permutation(len(labels)) < budget
            ours.append((found.low, found.high))
            theirs.append(np.ravel(ppi_mean_ci(labels[known], scores[known], scores[~known], alpha=0.05)))
        widths = [np.diff(each).mean() for each in (ours, theirs)]
        covers = [np.mean([low <= labels.mean() <= high for low, high in each]) for each in (ours, theirs)]
        cells = (f"{width:.4f} ({share:.0%})" for width, share in zip(widths, covers, strict=True))
        print(f"  {name:9}", *cells, f"{widths[0] / widths[1]:.2f}", sep="  ", flush=True)


def million():
    seconds = []
    for items in (1000, 100_000, 1_000_000):
        random = np.random.default_rng(0)
        scores = expit(random.normal(-2, 3, items))
        labels, start = random.random(items) < scores, time.process_time()
        label(started(scores, 0, 5000, threshold=0.5), labels, 500)
        seconds.append(time.process_time() - start)
    print(
        f"5,000 labels in ten rounds: {seconds[1]:.1f} s for 100,000 items, {seconds[2]:.1f} s for a million"
    )
    print(f"Ratio: {seconds[2] / seconds[1]:.1f}")


if __name__ == "__main__":
    parts = {
        "errors": errors,
        "labels": labels_needed,
        "failures": failures,
        "overall": overall,
        "shapes": shapes,
        "million": million,
    }
    parts[sys.argv[1]](*sys.argv[2:3], *map(int, sys.argv[3:]))
