"""A reading pasted as plain text comes out with its structure."""

PASTED = """Contribution
A kettle model with two settings.
It boils faster, as the second experiment shows, when the
lid is on.
Key results
-
Lids help. Boiling takes 3 minutes.
- Salt does not.
Nothing else was tried.
Worked example
One litre, from 20 °C.
Claims
| id | claim | strength | support |
|---|---|---|---|
| C1 | P(boil | lid) is high | strong as a description | §3; re-derived |
| C2 | Salt has no effect | weak | one trial |
Concepts
- Lid: a cover.
Note of 2026-10-27: a second kettle
It agrees."""


def test_bare_headings_claims_and_the_dated_note_are_recovered(book):
    paper = book.record.add_paper("Kettles")
    shown = book.record.show(book.record.add_reading(paper, PASTED))
    assert shown.sections[:-1] == ["Contribution", "Key results", "Worked example", "Claims", "Concepts"]
    assert [(note.date, note.title) for note in shown.notes] == [("2026-10-27", "a second kettle")]
    assert [(claim.text, claim.strength, claim.support) for claim in shown.claims] == [
        ("P(boil | lid) is high", "strong as a description", "§3; re-derived"),
        ("Salt has no effect", "weak", "one trial"),
    ]
    text = (book.root / shown.path).read_text(encoding="utf-8")
    assert "settings.\n\nIt boils faster, as the second experiment shows, when the\nlid is on." in text
    assert "- Lids help. Boiling takes 3 minutes.\n- Salt does not.\n\nNothing else" in text
    assert shown.fields["paper"] == paper
    assert not book.list_problems()


def test_text_with_no_structure_is_kept_whole(book):
    text = "December 11th \n\n6. Exchange \n\nWe built a kettle \n\nthat boils.\n\n2479 \n\nAffirmations \n\nThanks"
    reading = book.record.add_reading(book.record.add_paper("Kettles"), text)
    assert text in (book.root / book.record.show(reading).path).read_text(encoding="utf-8")


def test_markdown_keeps_its_own_front_matter(book):
    text = "---\ntitle: My reading  # mine\n---\n\n## Claims\n\nNone.\n"
    shown = book.record.show(book.record.add_reading(book.record.add_paper("Kettles"), text))
    assert (shown.title, shown.fields["paper"], shown.sections) == ("My reading", "LIT-001", ["Claims"])
