"""Each test's one result, as pytest's reporters get it at the end of a hunt."""

from __future__ import annotations

import pytest

from cutline.pytest_plugin.findings import Diagnosis
from cutline.pytest_plugin.names import Collected
from cutline.pytest_plugin.quarantine import excuse
from cutline.pytest_plugin.runs import failed_run
from cutline.pytest_plugin.tally import Suite


def log(session: pytest.Session, test: Collected, reports: list[pytest.TestReport]) -> None:
    hooks = session.gethookproxy(session.config.rootpath / test.nodeid.partition("::")[0])
    hooks.pytest_runtest_logstart(nodeid=test.nodeid, location=test.location)
    for report in reports:
        hooks.pytest_runtest_logreport(report=report)
    hooks.pytest_runtest_logfinish(nodeid=test.nodeid, location=test.location)


def reports_of(finding: Diagnosis, suite: Suite, *, show_any_failure: bool) -> list[pytest.TestReport]:
    """None for a test that was not run, unless its past fails it."""
    test = finding.test
    if test.failed and (finding.is_below or show_any_failure):
        reports = test.reports["failed"]
    elif finding.is_below and not (finding.fixture or finding.listed):
        advice = f"{finding.record} If it has been repaired, add --cutline-forget={test.id}"
        reports = failed_run(test.test, advice)
    else:
        reports = test.reports.get("passed") or test.reports.get("skipped", [])
    if not reports:
        return []
    if finding.fixture and not any(report.failed and report.when == "teardown" for report in reports):
        error = f"Tearing down the fixture {finding.fixture.name!r}:\n{suite.fixtures[finding.fixture].error}"
        reports[-1].outcome, reports[-1].longrepr = "failed", error
    failed = [report for report in reports if report.failed]
    if failed and test.failed:
        failed[0].sections.append(("cutline", f"{finding.record} {finding.hint}".strip()))
    if finding.listed:
        for report in failed:
            excuse(report)
    if finding.status != "skipped":
        for report in reports:
            report.user_properties += _properties(finding)
    return reports


def _properties(finding: Diagnosis) -> list[tuple[str, object]]:
    verdict = finding.verdict
    estimate = [] if verdict.estimate is None else [("cutline_estimate", round(verdict.estimate, 6))]
    counts = [("cutline_runs", verdict.n), ("cutline_failures", finding.failures)]
    return [*counts, *estimate, ("cutline_verdict", finding.status)]
