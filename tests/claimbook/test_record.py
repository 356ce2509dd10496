"""From claims and checks to verdicts, risk, quotes and exit codes."""

import pytest

CHECKS = """
import kettle

@check("NOTE-1#C1")
def true(run):
    run.value("minutes", kettle.MINUTES, below=4)

@check("NOTE-1#C2", regimes={"lid": 0.0, "open": 1.0})
def sometimes(run, shift):
    run.mean("delay", lambda rng, n: rng.normal(shift, size=n), equals=0, within=0.2)

@check("NOTE-1#C3")
def false(run):
    run.expect("quick", kettle.MINUTES < 1)

@check("NOTE-1#C4")
def borderline(run):
    run.mean("heads", lambda rng, n: rng.random(n) < 0.5, above=0.5, budget=2048)
"""


@pytest.fixture
def kettle(book):
    book.write_reading(rows=6, body="It takes [3.1](value:boil.true/minutes) minutes.")
    book.write("models/kettle.py", "MINUTES = 3.14\n")
    book.write_checks("boil", CHECKS)
    book.write_entry("CASE-001", "rests_on: NOTE-1#C2")
    book.write_entry("QUESTION-001", "rests_on: CASE-1")
    return book


def test_verdicts_risk_and_quotes_through_the_command_line(kettle):
    first = kettle.run("verify")
    assert first.returncode == 0, "a paper's claim that is refuted is a result"
    assert "holds: lid; fails: open" in first.stdout
    done = kettle.run_json("verify")
    assert (done["ran"], len(done["reused"])) == ([], 4)
    assert [claim["verdict"] for claim in done["claims"][:5]] == [
        "holds",
        "partial",
        "fails",
        "inconclusive",
        "unchecked",
    ]
    assert (
        done["claims"][1] | {"regimes": {"lid": "holds", "open": "fails"}, "checks": ["boil.sometimes"]}
        == done["claims"][1]
    )
    assert [(quote["entry"], quote["text"], quote["status"]) for quote in done["quotes"]] == [
        ("NOTE-001", "3.1", "agrees")
    ]
    assert kettle.run_json("show", "question-1")["risk"] == {
        "step": "CASE-001",
        "root": "NOTE-001#C2",
        "cause": "partial",
    }
    assert [each["id"] for each in kettle.run_json("impact", "note-1#c2")] == ["CASE-001", "QUESTION-001"]

    kettle.write_reading(rows=6, body="It takes [3.2](value:boil.true/minutes) minutes.")
    assert [kettle.run_json("verify")[key] for key in ("ran", "moved")] == [[], []]
    off = kettle.run("verify")
    assert off.returncode == 1
    assert "NOTE-001.md:13: error: the quote 3.2 is off" in off.stderr


def test_a_changed_model_goes_stale_keeps_its_risk_and_comes_back(kettle):
    kettle.record.verify()
    kettle.write("models/kettle.py", "MINUTES = 5\n")
    assert {kettle.get_verdicts()[f"NOTE-001#C{n}"] for n in (1, 2, 3, 4)} == {"stale"}
    assert kettle.record.show("NOTE-1").quotes[0].status == "stale"
    assert [entry.id for entry in kettle.record.entries(at_risk=True)] == ["CASE-001", "QUESTION-001"]
    done = kettle.record.verify("NOTE-1#C1")
    assert done.reasons == {"boil.true": "models/kettle.py changed"}
    assert [(move.name, move.before, move.after) for move in done.moved] == [
        ("NOTE-001#C1", "holds", "fails"),
        ("boil.true/minutes", "3.14", "5"),
    ]
    kettle.write("models/kettle.py", "MINUTES = 3.14\n")
    assert (kettle.record.verify().ran, kettle.get_verdicts()["NOTE-001#C1"]) == ([], "holds")


def test_errors_are_never_refutations_and_do_not_stop_other_checks(book):
    book.write_reading(rows=4)
    book.write_checks(
        "faults",
        """
        @check("NOTE-1#C1")
        def asserts(run):
            assert False

        @check("NOTE-1#C2")
        def no_finding(run):
            run.value("x", 1)

        @check("NOTE-1#C3", "NOTE-1#C9")
        def fine(run):
            run.expect("x", True)
        """,
    )
    book.write_checks("broken", '@check("NOTE-1#C4")\ndef f(run:\n')
    done = book.run("verify")
    assert list(book.get_verdicts().values()) == ["error", "error", "holds", "error"]
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "checks/faults.py:5: error" in done.stderr and "NOTE-1#C9" in done.stderr


def test_ones_own_refuted_result_needs_the_author_until_it_is_rejected(book):
    book.write_entry("THEORY-001")
    book.write_checks("mine", "@check('THEORY-1')\ndef wrong(run):\n    run.expect('x', False)")
    assert book.run("verify").returncode == 1
    book.record.set("THEORY-1", "status", "Rejected")
    assert book.run("verify").returncode == 0


def test_a_quote_of_an_unknown_value_lists_those_there_are(book):
    book.write_entry(
        "CASE-001", body="[1](value:numbers.some/two) [1](value:nowhere.f/x) [1](value:numbers.some/a%20b)"
    )
    book.write_checks("numbers", "@check()\ndef some(run):\n    run.value('a b', 1)")
    assert [quote.status for quote in book.record.verify().quotes] == ["error", "error", "agrees"]
    assert any("It has: a b" in problem for problem in book.list_problems())


def test_an_unreadable_file_of_wordings_leaves_no_verdict_standing(book):
    book.write_reading(rows=1)
    book.write_checks("boil", "@check('NOTE-1#C1')\ndef true(run):\n    run.expect('x', True)")
    book.record.verify()
    file = book.write("record/confirmed.tsv", "<<<<<<< ours\n")
    assert [claim.verdict for claim in book.record.verify().claims] == ["stale"]
    assert file.read_text() == "<<<<<<< ours\n"


def test_an_imported_librarys_paths_and_private_notes_are_kept_but_never_published(book):
    bibtex = "@article{a, title={Kettles}, year=2020, file={PDF:/home/secretname/a.pdf}, annote={secretview}}"
    assert book.run("import", "-", input=bibtex).returncode == 0
    book.write_entry("CASE-001", "pdf: /home/secretname/b.pdf\nmood: visible")
    site = book.record.build().index.parent
    published = b"".join(path.read_bytes() for path in site.rglob("*") if path.is_file())
    assert b"visible" in published and b"secret" not in published
    assert book.record.show("LIT-1").fields["bib_annote"] == "secretview"
