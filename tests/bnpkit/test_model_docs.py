"""Every example in the manual of the models runs, and each page has one."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

PAGES = sorted((Path(__file__).parents[2] / "docs" / "models").glob("*.md"))


@pytest.mark.filterwarnings("ignore::bnpkit.inference.diagnostics.ConvergenceWarning")  # examples are kept short
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    examples = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert examples
    for example in examples:
        lines_before = text.count("\n", 0, example.start(1))  # so that a traceback shows the page's own lines
        exec(compile("\n" * lines_before + example[1], str(page), "exec"), names)
    pyplot.close("all")
