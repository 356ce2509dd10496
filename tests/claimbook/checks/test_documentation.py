import re
from pathlib import Path

from claimbook import Run
from claimbook.checks.decorator import get_declaration


def test_every_example_check_in_the_manual_holds():
    (page,) = (Path(__file__).parents[3] / "docs").rglob("checks.md")
    verdicts = []
    for source in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        scope = {}
        exec(source, scope)
        for function in scope.values():
            if declaration := get_declaration(function):
                run = Run(claims=declaration.claims)
                function(run, *list(declaration.regimes.values())[:1])
                verdicts += [finding.verdict for finding in run.findings if finding.verdict]
    assert verdicts == ["holds"] * 6
