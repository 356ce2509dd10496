"""Which edits reword an entry that is a claim, and the migration of version 1 hashes."""

import shutil

import pytest

from claimbook.entries.reader import read_entry
from claimbook.entries.wording_v1 import hash_v1_wordings
from scratch import TABLE

BODY = rf"""## Theorem

The variance is finite.

## Derivation

Following LIT-001 (2011), it is $\|x\| + n/2$, which we find to be [0.5](value:a.b/c). Also m = k, and p^2 is small.

```python
total = first + second
```

{TABLE}| C1 | It is 3 | weak | §2 |

## Note of 2026-10-27: later

Perhaps $n/3$.

### Detail

Or $n/4$.

## Scope

Only for $k > 1$, and it is less than β.
"""


def hash_wording(body):
    return read_entry("record/THEORY-001.md", f"---\ntitle: T\n---\n{body}".encode()).claims[0].wording


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("n/2", "n^2"), (r"\|x\|", "|x|"), ("k > 1", "k > 2"), ("m = k", "m = size"), ("p^2", "p^3"), ("β", "γ")),
        *(("first + second", "first + third"), ("finite", "infinite"), ("## Scope", "## Scope if $n = 1$")),
    ],
)
def test_an_edit_to_a_formula_or_the_statement_rewords(old, new):
    assert hash_wording(BODY.replace(old, new)) != hash_wording(BODY)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("n/3", "n/5"), ("n/4", "n/5"), ("Following LIT-001 (2011)", "After LIT-002 (2012)"), ("[0.5]", "[0.6]")),
        *(("It is 3", "It is 4"), ("finite.", "finite. %%why?%%"), (" + n/2$, which", "\n  +  n/2$,\nwhich")),
        *(("β.\n", "β.\n\n## Note of 2026-11-01\n\nNow $n = 7$.\n"), ("## Scope", "## Limits")),
    ],
)
def test_other_edits_do_not(old, new):
    assert old in BODY
    assert hash_wording(BODY.replace(old, new)) == hash_wording(BODY)


def test_without_a_statement_the_first_section_is_one():
    assert hash_wording("## Idea\n\nIt grows.\n") != hash_wording("## Idea\n\nIt shrinks.\n")


def test_a_note_inside_the_statement_does_not_count():
    assert hash_wording("# T\n\n# Statement\n\nSo.\n\n## Note of 2026-10-27\n\n$x$\n") == hash_wording(
        "# T\n\n# Statement\n\nSo.\n"
    )


# The hashes are those that claimbook 0.1.0 wrote for this text.
V1_TEXT = rf"""---
status: Active
---
<!-- remark -->
# THEORY-001: $5-$10 for x[[1]] in /data/a/b.csv %%remark%%

It costs \(a*b*c\) <!-- one

two --> `<!-- code -->`.

{TABLE}| C1 | p(x|y) is $95% \pm 2$ %%remark%% | weak | |

## Theorem

The variance is $n/2$.
"""
V1_HASHES = {"": "22455b209e38e58d", "C1": "a52d306c59f6e2af"}
V1_CONFIRMED = f"THEORY-001\t{V1_HASHES['']}\nTHEORY-001#C1\t{V1_HASHES['C1']}\n"


def test_version_1_hashes_are_reproduced():
    assert hash_v1_wordings("record/THEORY-001.md", V1_TEXT.encode()) == V1_HASHES


@pytest.fixture
def old_book(book):
    book.write("record/theory.d/THEORY-001.md", V1_TEXT)
    book.write("record/confirmed.tsv", V1_CONFIRMED)
    book.write("checks/a.py", CHECK)
    return book


CHECK = """from claimbook import check
@check("THEORY-001", "THEORY-001#C1")
def run_check(run):
    run.expect("a", True)
"""


def get_verdicts(book):
    return [claim.verdict for claim in book.record.verify().claims]


def test_verify_upgrades_an_old_confirmation_so_that_it_hides_no_edit(old_book):
    assert get_verdicts(old_book) == ["holds", "holds"]
    shutil.rmtree(old_book.root / ".claimbook")
    old_book.write("record/theory.d/THEORY-001.md", V1_TEXT.replace("n/2", "n^2"))
    assert get_verdicts(old_book) == ["stale", "holds"]


def test_an_edit_between_the_first_command_and_the_first_verify_is_detected(old_book):
    old_book.record.lint()
    old_book.write("record/theory.d/THEORY-001.md", V1_TEXT.replace("n/2", "n^2"))
    assert get_verdicts(old_book) == ["stale", "holds"]
    old_book.record.confirm("THEORY-001")
    assert get_verdicts(old_book) == ["holds", "holds"]


def test_an_old_confirmation_does_not_confirm_a_changed_claim(old_book):
    old_book.write("record/theory.d/THEORY-001.md", V1_TEXT.replace("p(x|y)", "p(y|x)"))
    assert get_verdicts(old_book) == ["stale", "stale"]
