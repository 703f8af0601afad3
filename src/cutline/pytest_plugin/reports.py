"""Each test's one result, as pytest's reporters get it at the end of a hunt."""

from __future__ import annotations

import shlex

import pytest

from cutline.pytest_plugin.findings import Diagnosis
from cutline.pytest_plugin.names import Collected, relative, root_of
from cutline.pytest_plugin.quarantine import excuse
from cutline.pytest_plugin.runs import failed_run, made_up
from cutline.pytest_plugin.tally import Suite
from cutline.pytest_plugin.trials import PASS


def log(session: pytest.Session, test: Collected, reports: list[pytest.TestReport]) -> None:
    hooks = session.gethookproxy(session.config.rootpath / test.nodeid.partition("::")[0])
    hooks.pytest_runtest_logstart(nodeid=test.nodeid, location=test.location)
    for report in reports:
        hooks.pytest_runtest_logreport(report=report)
    hooks.pytest_runtest_logfinish(nodeid=test.nodeid, location=test.location)


def explain(config: pytest.Config, finding: Diagnosis, problem: str | None) -> None:
    """Give the finding its explanation and its command. `problem` is why a fresh process ran nothing."""
    id_, search = finding.test.id, finding.past.search
    if finding.status == "order-dependent" and search:
        others = " and ".join(search.culprits)
        if search.culprits == [id_]:
            finding.explanation = "It passes once, and then fails on the state that its own runs leave."
            # Plain pytest runs no test twice. A round is a tenth of the budget, and has to reach the failure.
            limits = "--cutline-threshold=98%", f"--cutline-budget={10 * len(search.alone)}"
            finding.command = _command(config, [id_], "-x", "--cutline-read-only", *limits)
        elif search.alone[0] == PASS:
            finding.explanation = f"It passes alone, and fails after {others}."
            finding.command = _command(config, [*search.culprits, id_])
        else:
            finding.explanation = f"It fails alone, and passes after {others}."
            finding.command = _command(config, [id_])
    elif finding.status == "unconfirmed" and search:
        finding.explanation = (
            f"It {'passes' if search.alone[0] == PASS else 'fails'} alone, so another test may be the cause. "
            f"The next hunt on this study goes on with the search, among {search.end - search.start:,} tests."
        )
    elif finding.status == "unconfirmed":
        finding.explanation = (
            f"A fresh process could not run it: {problem}"
            if problem
            else "Fresh processes have not yet shown why it fails. More time or budget may tell."
        )
    elif finding.status == "broken" and not finding.fixture:
        finding.explanation = "It fails alone in a fresh process, and in plain pytest's order."
        if finding.listed and not finding.excused:
            finding.explanation += " Quarantine hides that, so this one hunt fails for it."


def _command(config: pytest.Config, ids: list[str], *more: str) -> str:
    """From the folder where pytest was started."""
    parts = (id_.partition("::") for id_ in ids)
    tests = [
        f"{relative(root_of(config) / file, config.invocation_params.dir)}::{rest}" for file, _, rest in parts
    ]
    options = ["-p", "no:randomly"] if hasattr(config.option, "randomly_seed") else []
    if len(ids) > 1 and config.getoption("numprocesses", None):
        options.append("-n0")
    return shlex.join(["pytest", *options, *more, *tests])


def reports_of(finding: Diagnosis, suite: Suite, *, show_any_failure: bool) -> list[pytest.TestReport]:
    test = finding.test
    if test.failed and (finding.is_failing or show_any_failure):
        reports = test.reports.get("failed") or failed_run(test.test, test.errors[0][0])
    elif finding.is_failing and not (finding.fixture or finding.excused):
        advice = f"{finding.record} If it has been repaired, add --cutline-forget={test.id}"
        reports = failed_run(test.test, finding.explanation if finding.past.search else advice)
    elif test.passed:
        reports = test.reports.get("passed") or [made_up(test.test, when) for when in ("call", "teardown")]
    else:
        reports = test.reports.get("skipped") or _not_run(test.test)
    if finding.fixture and not any(report.failed and report.when == "teardown" for report in reports):
        error = f"Tearing down the fixture {finding.fixture.name!r}:\n{suite.fixtures[finding.fixture].error}"
        reports[-1].outcome, reports[-1].longrepr = "failed", error
    failed = [report for report in reports if report.failed]
    if failed and test.failed:
        text = f"{finding.record} {finding.explanation}\n{finding.command}"
        failed[0].sections.append(("cutline", text.strip()))
    if finding.excused:
        for report in failed:
            excuse(report)
    if finding.status != "skipped":
        for report in reports:
            report.user_properties += _properties(finding)
    return reports


def _not_run(test: Collected) -> list[pytest.TestReport]:
    skip, (path, line, _) = made_up(test, "setup"), test.location
    skip.outcome, skip.longrepr = (
        "skipped",
        (path, (line or 0) + 1, "Skipped: the hunt ended before its turn"),
    )
    return [skip, made_up(test, "teardown")]


def _properties(finding: Diagnosis) -> list[tuple[str, object]]:
    verdict = finding.verdict
    estimate = [] if verdict.estimate is None else [("cutline_estimate", round(verdict.estimate, 6))]
    counts = [("cutline_runs", verdict.runs), ("cutline_failures", finding.verdict.failed)]
    return [*counts, *estimate, ("cutline_verdict", finding.status)]
