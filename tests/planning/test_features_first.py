"""`replay` and `plan` show what features would save."""

import json

import numpy as np
import pytest
from scipy.special import expit

SCORE = np.linspace(-3, 3, 200)
RATES = expit(2 * SCORE)
COMMON = (
    "--threshold",
    0.5,
    "--budget",
    300,
    "--feature",
    "score",
    "--policy",
    "auto",
    "--runs",
    2,
    "--json",
)


@pytest.fixture
def log(tmp_path):
    yes = np.random.default_rng(0).binomial(200, RATES)
    rows = [
        f"{k},{value},{count},{SCORE[k]}\n"
        for k in range(200)
        for value, count in ((1, yes[k]), (0, 200 - yes[k]))
    ]
    (tmp_path / "log.csv").write_text("item,value,count,score\n" + "".join(rows))
    return tmp_path / "log.csv"


def test_replay_runs_the_first_policy_with_and_without_features(cli, log):
    first, second = json.loads(cli("replay", log, *COMMON).out)["policies"]
    assert (first["policy"], second["policy"]) == ("auto, with features", "auto")
    assert first["errors"] < 0.6 * second["errors"]


def test_plan_takes_them_from_a_pilot_or_from_means(cli, log, tmp_path):
    means = tmp_path / "means.csv"
    means.write_text("mean,score\n" + "".join(f"{rate},{x}\n" for rate, x in zip(RATES, SCORE, strict=True)))
    for given in ((log, "--items", 250), ("--means-file", means)):
        first, second = json.loads(cli("plan", *given, *COMMON).out)["policies"]
        assert first["errors"][0] < 0.6 * second["errors"][0]
    assert "give each other away" in cli("plan", "--means-file", means, "--items", 250, *COMMON).err
