"""Run a check in this process, usually after a test has replaced its model with a deliberately wrong one."""

from matplotlib import pyplot

from claimbook import Run


def get_verdicts(check, *regime_value, seed=0):
    """Return the verdict of each finding that has one, by name. Pass a regime's value if the check has regimes."""
    run = Run(check.__name__, seed=seed, render_figures=False)
    try:
        check(run, *regime_value)
    finally:
        pyplot.close("all")
    return {finding.name: finding.verdict for finding in run.findings if finding.verdict}


def get_failures(check, *regime_value, seed=0):
    """Return the names of the findings that fail."""
    return {name for name, verdict in get_verdicts(check, *regime_value, seed=seed).items() if verdict == "fails"}
