"""The adapter, driven by the real Inspect with its mock model."""

import random
import subprocess
import sys
import warnings
from collections import Counter

import pytest

pytest.importorskip("inspect_ai")

import anyio
import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, mean, scorer
from inspect_ai.solver import solver

import cutline
from cutline import CutlineError, CutlineWarning, Study
from cutline.integrations.inspect_ai import AdaptiveEpochs

RATES = {"never": 0.0, "always": 1.0, "rarely": 0.02, "nearly": 0.98, "close": 0.5, 7: 1.0}
EPOCHS, BUDGET = 10, 22


class Bench:
    """A mock model that says yes at each sample's rate. `trouble` may stall or raise before a call."""

    def __init__(self, folder, rates=RATES):
        self.folder, self.rates, self.calls, self.attempts = folder, rates, Counter(), Counter()

    def model(self, name="model", flip=False):
        def answer(messages, *_):
            item = {str(item): item for item in self.rates}[messages[0].text]
            self.calls[item] += 1
            rate = self.rates[item]
            yes = (
                self.calls[item] % 2
                if rate == 0.5
                else random.Random(f"{item}{self.calls[item]}").random() < rate
            )
            output = ModelOutput.from_content("mockllm", "yes" if yes != flip else "no")
            output.usage = ModelUsage()  # Or the mock fetches a tokenizer.
            return output

        return get_model(f"mockllm/{name}", custom_outputs=answer, memoize=False)

    def task(self, manager, *, trouble=None, epochs=EPOCHS, scorers=None):
        @solver
        def troubled():
            async def solve(state, generate):
                self.attempts[state.sample_id, state.epoch] += 1
                await anyio.sleep(0.005)
                if trouble:
                    await trouble(state.sample_id, state.epoch, self.attempts[state.sample_id, state.epoch])
                return await generate(state)

            return solve

        samples = [
            Sample(str(item), id=item, target="yes", metadata={"rate": rate})
            for item, rate in self.rates.items()
        ]
        return inspect_ai.Task(
            samples, solver=troubled(), scorer=scorers or includes(), epochs=epochs, early_stopping=manager
        )

    def eval(self, task, model=None, **options):
        async def within_a_minute():
            with anyio.fail_after(60):
                return await inspect_ai.eval_async(
                    task, model=model or self.model(), log_dir=str(self.folder), log_realtime=False, **options
                )

        return anyio.run(within_a_minute)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_DISPLAY", "none")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Bench(tmp_path / "logs")


def manager(**settings):
    return AdaptiveEpochs(**{"threshold": 0.5, "budget": BUDGET, "policy": "lsa", **settings})


@pytest.mark.parametrize("concurrency", [1, None, 1000])
def test_the_budget_goes_to_the_close_call_at_any_concurrency(bench, concurrency):
    adaptive = manager()
    (log,) = bench.eval(bench.task(adaptive), max_samples=concurrency)
    result = adaptive.result()
    assert log.status == "success"
    assert bench.calls.total() == result.spent == len(log.samples) == BUDGET
    assert {verdict.item: verdict.n for verdict in result} == bench.calls
    assert bench.calls["close"] >= 2 * max(calls for item, calls in bench.calls.items() if item != "close")
    assert {"never", "rarely"} <= set(result.below)
    assert {"always", "nearly", 7} <= set(result.above)
    assert log.results.early_stopping.metadata == result.as_dict()
    assert len(log.results.early_stopping.early_stops) == len(RATES) * EPOCHS - BUDGET


@pytest.mark.parametrize("concurrency", [1, 1000])
def test_a_sample_that_always_errors_is_set_aside(bench, concurrency):
    async def trouble(item, epoch, attempt):
        if item == "never":
            raise RuntimeError("no sandbox")

    adaptive = manager()
    (log,) = bench.eval(bench.task(adaptive, trouble=trouble), max_samples=concurrency, fail_on_error=False)
    result = adaptive.result()
    assert log.status == "success"
    assert result.set_aside == result.unmeasured == ["never"]
    assert (result.failed, result.pending, result.spent) == (4, 0, BUDGET)
    assert bench.attempts.total() == BUDGET


@pytest.mark.parametrize("concurrency", [1, 1000])
def test_a_retry_is_run_and_charged_once(bench, concurrency):
    async def trouble(item, epoch, attempt):
        if epoch % 2 and attempt == 1:
            raise RuntimeError("try again")

    adaptive = manager()
    (log,) = bench.eval(bench.task(adaptive, trouble=trouble), max_samples=concurrency, retry_on_error=1)
    result = adaptive.result()
    assert log.status == "success"
    assert bench.attempts.total() > BUDGET
    assert bench.calls.total() == sum(verdict.n for verdict in result) == result.spent == BUDGET
    assert result.failed == 0


def test_one_slow_sample_does_not_hold_up_the_next_epoch(bench):
    async def trouble(item, epoch, attempt):
        while (item, epoch) == (1, 1) and not any(epoch == 2 for _, epoch in bench.attempts):
            await anyio.sleep(0.01)

    bench.rates = dict.fromkeys(range(1, 11), 1.0)
    (log,) = bench.eval(bench.task(manager(budget=14), trouble=trouble, epochs=2), max_samples=100)
    assert (log.status, bench.calls.total()) == ("success", 14)


def test_a_failed_eval_keeps_its_result_and_its_retry_keeps_to_the_budget(bench):
    async def trouble(item, epoch, attempt):
        if epoch == 4 and not crashed:
            crashed.append(item)
            raise RuntimeError("out of credit")

    crashed, adaptive = [], manager()
    task = bench.task(adaptive, trouble=trouble)
    settings = {"model": bench.model(), "log_dir": str(bench.folder), "max_samples": 1, "retry_wait": 0.001}
    succeeded, (log,) = inspect_ai.eval_set(task, **settings)
    assert succeeded and crashed
    assert len(log.results.early_stopping.early_stops) == len(RATES) * EPOCHS - BUDGET
    assert bench.calls.total() == adaptive.result().spent == BUDGET


def test_each_model_has_its_own_budget_and_result(bench):
    adaptive = manager(budget=12)
    models = [bench.model("plain"), bench.model("contrary", flip=True)]
    logs = bench.eval(bench.task(adaptive, epochs=4), models, max_tasks=2)
    sides = {log.eval.model: adaptive.result(log)["always"].side for log in logs}
    assert sides == {"mockllm/plain": "above", "mockllm/contrary": "below"}
    assert bench.calls.total() == 24
    with pytest.raises(CutlineError, match=r"result\(log\)"):
        adaptive.result()


def test_a_budget_below_the_number_of_samples_leaves_some_unmeasured(bench):
    adaptive = manager(budget=4)
    bench.eval(bench.task(adaptive, epochs=2))
    assert (bench.calls.total(), len(adaptive.result().unmeasured)) == (4, 2)


def test_a_budget_that_covers_every_epoch_is_warned_of(bench):
    adaptive = manager(budget=100)
    with pytest.warns(CutlineWarning, match="none is skipped"):
        bench.eval(bench.task(adaptive, epochs=2))
    assert (adaptive.result().spent, adaptive.result().pending) == (12, 0)


@scorer(metrics={"stars": [mean()]})
def rubric():
    async def score(state, target):
        return Score(value={"stars": {"never": 1, "always": 5}.get(state.sample_id, 3)})

    return score


def test_a_band_on_a_value_picked_from_the_scores(bench):
    adaptive = manager(
        threshold=(2, 4), budget=12, scale=(1, 5), value=lambda scores: scores["rubric"].score.value["stars"]
    )
    bench.eval(bench.task(adaptive, epochs=3, scorers=[includes(), rubric()]))
    result = adaptive.result()
    assert (result.below, result.above, len(result.within)) == (["never"], ["always"], 4)


def test_a_score_of_several_values_needs_a_value_function(bench):
    (log,) = bench.eval(bench.task(manager(budget=8), epochs=2, scorers=rubric()))
    assert log.status == "error"
    assert "`value` function" in log.error.message


def test_an_eval_that_would_ignore_the_budget_is_refused_before_any_call(bench):
    (log,) = bench.eval(bench.task(manager()), log_samples=False)
    assert "log_samples" in log.error.message
    assert not bench.calls


@pytest.mark.parametrize("bad", [{"threshold": 80}, {"budget": 0}, {"policy": "best"}, {"value": "match"}])
def test_bad_settings_are_refused_at_once(bad):
    with pytest.raises(CutlineError, match=next(iter(bad))):
        manager(**bad)


def test_there_is_no_result_before_an_eval():
    with pytest.raises(CutlineError, match="early_stopping"):
        manager().result()


def test_without_inspect_the_import_names_the_extra():
    code = "import sys; sys.modules['inspect_ai'] = None; import cutline.integrations.inspect_ai"
    assert (
        "cutline[inspect]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@scorer(metrics=[mean()])
def fixed(scores):
    async def score(state, target):
        value = scores[state.sample_id]
        return None if value is None else Score(value=value, explanation=f"why {value}")

    return score


@pytest.mark.parametrize(("named", "means"), [(None, [None, 0, None]), ("fixed1", [1, 1, 1])])
def test_one_scorer_counts_whatever_the_others_give(bench, named, means):
    bench.rates, adaptive = dict.fromkeys("abc", 1.0), manager(budget=3, scorer=named)
    scorers = [fixed({"a": None, "b": "I", "c": "great"}), fixed(dict.fromkeys("abc", "C"))]
    with warnings.catch_warnings(action="ignore"):
        (log,) = bench.eval(bench.task(adaptive, epochs=2, scorers=scorers))
    assert log.status == "success" and [verdict.mean for verdict in adaptive.result()] == means


@pytest.mark.parametrize(("scale", "value"), [("binary", 0), ((0, 1), 0.5)])
def test_partial_credit_has_a_value(bench, scale, value):
    bench.rates, adaptive = {"a": 1.0}, manager(budget=1, scale=scale)
    with warnings.catch_warnings(record=True, action="always") as caught:
        (log,) = bench.eval(bench.task(adaptive, epochs=2, scorers=fixed({"a": "P"})))
    assert (log.status, adaptive.result()["a"].mean) == ("success", value)
    assert any("Partial credit" in str(each.message) for each in caught) == (scale == "binary")


@pytest.mark.parametrize(
    ("settings", "reducer", "message"),
    [
        ({}, "at_least_5", "reducer 'at_least_5'"),
        ({}, "pass_at_5", "reducer 'pass_at_5'"),
        ({"scorer": "match"}, "mean", "It has: 'includes'"),
        ({"features": ["topic"]}, "mean", "No sample has 'topic'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_call(bench, settings, reducer, message):
    (log,) = bench.eval(bench.task(manager(**settings), epochs=inspect_ai.Epochs(10, reducer)))
    assert message in log.error.message.replace("\\", "") and not bench.calls


def test_an_error_that_is_scored_is_still_a_failed_measurement(bench):
    async def trouble(item, epoch, attempt):
        if item == "always" and epoch == 1:
            raise RuntimeError("no sandbox")

    adaptive = manager(budget=9)
    bench.eval(bench.task(adaptive, trouble=trouble, epochs=2), score_on_error=True, fail_on_error=False)
    assert (adaptive.result()["always"].failed, adaptive.result()["always"].mean) == (1, 1)


def test_a_stored_eval_is_retried_by_another_manager_and_counts_each_epoch_once(bench, tmp_path):
    async def trouble(item, epoch, attempt):
        if epoch == 3 and not crashed:
            crashed.append(item)
            raise RuntimeError("out of credit")

    crashed, path = [], tmp_path / "s.db"
    settings = {"model": bench.model(), "log_dir": str(bench.folder), "max_samples": 1, "retry_attempts": 1}
    outcomes = [
        inspect_ai.eval_set(
            bench.task(manager(storage=path), trouble=trouble), retry_immediate=False, **settings
        )[0]
        for _ in range(2)
    ]
    with Study.open(path) as study:
        assert outcomes == [False, True] and (study.spent, study.pending) == (BUDGET, 0)
        assert {verdict.item: verdict.n for verdict in study.result()} == bench.calls
        assert {row["note"] for row in study.history() if row["state"] == "told"} == {"yes", "no"}


def test_a_stored_eval_refuses_an_edited_sample(bench, tmp_path):
    def run(edit):
        task = bench.task(manager(budget=6, storage=tmp_path / "s.db"), epochs=2)
        task.dataset[0].target = edit
        return bench.eval(task)

    run("yes")
    assert "other data, for 1 item: 'never'" in run("no")[0].error.message


def test_two_models_never_share_a_study(bench, tmp_path):
    def run(model, **options):
        adaptive = manager(budget=6, storage=tmp_path / "s.db", **options)
        return bench.eval(bench.task(adaptive, epochs=2), bench.model(model))[0]

    assert run("first").status == "success"
    assert "its own study" in run("second").error.message and bench.calls.total() == 6
    assert run("second", name="{model}").status == "success"
    with Study.open(tmp_path / "s.db", name="mockllm/second") as study:
        assert study.spent == 6


@pytest.mark.parametrize("features", [["rate"], {"rate": list(RATES.values())}])
def test_features_and_an_earlier_result_reach_the_study(bench, tmp_path, features):
    earlier = cutline.classify(lambda rate: rate > 0.5, RATES, threshold=0.5, budget=6, policy="lsa")
    known = {"threshold": 0.5, "budget": 2, "policy": "auto", "earlier": earlier}
    adaptive = manager(storage=tmp_path / "s.db", features=features, **known)
    (log,) = bench.eval(bench.task(adaptive, epochs=2))
    assert log.status == "success" and sum(verdict.predicted for verdict in adaptive.result()) == 4
    with Study(
        list(RATES), storage=tmp_path / "s.db", features={"rate": list(RATES.values())}, **known
    ) as same:
        assert same.result().records() == adaptive.result().records()
