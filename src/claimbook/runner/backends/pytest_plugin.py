"""The pytest plugin: the marker `claim` and the fixture `claimbook_run`. pytest loads it through an entry point."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from claimbook.checks.run import Run

TASK_RUN_KEY = pytest.StashKey["Run"]()
"""In the configuration's stash: the `Run` of the task, if claimbook has started this session."""
_LOCAL_RUN_KEY = pytest.StashKey["Run"]()


def pytest_configure(config: pytest.Config) -> None:
    """Register the marker, so that `--strict-markers` accepts it."""
    description = "claim(*claims, timeout=600, replicates=10, inputs=()): claimbook runs this test to check the claims."
    config.addinivalue_line("markers", description)


@pytest.fixture
def claimbook_run(request: pytest.FixtureRequest) -> "Run":
    """A `claimbook.Run` for recording findings. Under plain pytest, a finding that does not hold fails the test."""
    from claimbook.checks.run import Run

    if TASK_RUN_KEY in request.config.stash:
        return request.config.stash[TASK_RUN_KEY]
    request.node.stash[_LOCAL_RUN_KEY] = run = Run(request.node.nodeid)
    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Under plain pytest, fail a test that has recorded a finding that fails or is inconclusive."""
    yield
    findings = item.stash[_LOCAL_RUN_KEY].findings if _LOCAL_RUN_KEY in item.stash else ()
    failures = [
        f"{finding.name}: {finding.verdict}" + ("" if finding.estimate is None else f" (estimate {finding.estimate})")
        for finding in findings
        # One seed without an example says nothing about the other seeds.
        if finding.verdict not in (None, "holds") and finding.kind != "example"
    ]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
