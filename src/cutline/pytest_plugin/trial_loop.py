"""The plugin for a trial's own process. It makes the runs of a plan, and writes none of the user's files."""

from __future__ import annotations

import os
import pickle
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import IO

import pytest

from cutline.pytest_plugin.names import file_of, root_of
from cutline.pytest_plugin.runs import Attempt, Job, Runner
from cutline.pytest_plugin.stopping import Stop
from cutline.pytest_plugin.trials import LETTERS, Plan

# The options, of pytest and of common plugins, that would choose other tests or overwrite the hunt's files.
_TURNED_OFF = {
    **dict.fromkeys(("lf", "stepwise", "pyargs", "distload", "usepdb", "cacheclear", "json_report"), False),
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "splits", "group"), None),
    "keyword": "",
    "markexpr": "",
    "numprocesses": 0,
    "log_file": os.devnull,
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--cutline-trial", type=Path, help="The folder with the plan of a trial.")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    folder: Path = config.option.cutline_trial
    plan: Plan = pickle.loads((folder / "plan").read_bytes())
    # pytest empties its --basetemp as it starts, so the hunt's can't be shared.
    vars(config.option).update(_TURNED_OFF, basetemp=str(folder / "tmp"))
    files = dict.fromkeys(file_of(step.test) for step in plan.steps)
    # A test from an earlier hunt may be gone.
    config.args = [str(path) for file in files if (path := root_of(config) / file).exists()]
    with (folder / "runs").open("wb", buffering=0) as output:
        config.pluginmanager.register(TrialLoop(plan, output), "cutline-trial")
        return (yield)


class TrialLoop:
    def __init__(self, plan: Plan, output: IO[bytes]) -> None:
        self._plan, self._output = plan, output
        self._steps = {step.test: step for step in plan.steps}
        self._outcomes: defaultdict[str, str] = defaultdict(str)
        self._started = 0
        self._ids: dict[pytest.Item, str] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if not session.items:
            return True
        stop = Stop()
        session.config.add_cleanup(stop.close)
        runner = Runner(session, self._plan.threshold, stop)
        self._ids = {item: id_ for id_, item in runner.items.items()}
        jobs = [
            Job(step.test, repeat, seconds=0.0, skips=0, rebuild=repeat < step.rebuilt)
            for step in self._plan.steps
            if step.test in runner.items
            for repeat in range(step.times)
        ]
        try:
            for job, run in zip(jobs, runner.batch(jobs, float("inf"), self._is_unwanted), strict=True):
                if run.outcome != "dropped":
                    self._outcomes[job.test] += LETTERS.get(run.outcome, "")
                    self._output.write(pickle.dumps(Attempt(run.outcome, run.own_seconds, run.error)))
        finally:
            runner.finish()
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._started += 1
        self._output.write(pickle.dumps(self._ids[item]))
        return (yield)

    def _is_unwanted(self, job: Job, starting: int) -> bool:
        is_done = self._steps[job.test].is_done(self._outcomes[job.test])
        return is_done or self._started + starting >= self._plan.most_runs
