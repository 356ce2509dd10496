import pytest

from claimbook.entries.retarget import NewLocation, ReferenceRewriter

REWRITER = ReferenceRewriter(
    {
        "NOTE-002": NewLocation("NOTE-007", "record/notes.d/NOTE-007.md"),
        "CLAIM-tmpab1": NewLocation("CLAIM-003", "record/claims.d/CLAIM-003.md"),
    }
)


@pytest.mark.parametrize(
    "template",
    [
        "# claimbook: CASE-1, {}#C2 --timeout 5\nx <- 'NOTE-2'",
        '@pytest.mark.claim(\n    "{}#C1",\n)\ndef test(): assert "NOTE-2"',
        r"\cbclaim{{{}#C1}} and NOTE-2",
        "[NOTE-2](claim:{}#C1)",
        'run.expect("NOTE-2", True, claim="{}#C1")',
        r'"run.expect(claim=\"{}#C1\")\n",',
    ],
)
def test_only_declarations_are_rewritten_outside_entries(template):
    assert REWRITER.rewrite_declarations(template.format("note-2")) == template.format("NOTE-007")


def test_several_ids_and_claim_links_are_rewritten_in_markdown():
    text = "---\ntitle: T\n---\n[it](claim:NOTE-2#C1), CLAIM-tmpab1 and NOTE-20\n"
    expected_text = "---\ntitle: T\n---\n[it](claim:NOTE-007#C1), CLAIM-003 and NOTE-20\n"
    assert REWRITER.rewrite_markdown(text, "record") == expected_text
