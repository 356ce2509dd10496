from xml.etree import ElementTree

import pytest

from claimbook.errors import UsageError
from scratch import Scratch


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    book = Scratch(tmp_path_factory.mktemp("gate"))
    book.write_reading()
    book.write_entry("CASE-001", "rests_on: NOTE-1#C2")
    book.write_checks(
        "a",
        """
        @check("NOTE-1#C1")
        def good(run):
            run.expect("true", True)

        @check("NOTE-1#C2")
        def bad(run):
            run.expect("<a> & ]]> \\x1b", False)
        """,
    )
    return book


@pytest.mark.parametrize(
    ("targets", "fail_on", "expected_names"),
    [
        ((), "error,stale,inconclusive", []),
        ((), ["fails, partial", "unchecked"], ["NOTE-001#C2", "NOTE-001#C3"]),
        ((), "at-risk", ["CASE-001 at risk"]),
        (("NOTE-1#C1",), "fails,unchecked,at-risk", []),
        (("NOTE-1#C3",), "unchecked", ["NOTE-001#C3"]),
    ],
)
def test_each_match_is_an_error(book, targets, fail_on, expected_names):
    problems = book.record.verify(*targets, fail_on=fail_on).problems
    errors = [problem.message for problem in problems if problem.severity == "error"]
    assert [message.removeprefix("--fail-on matches ").split(":")[0] for message in errors] == expected_names


def test_the_exit_code_and_the_report(book, tmp_path):
    report = tmp_path / "reports/claims.xml"
    assert book.run("verify").returncode == 0
    assert book.run("verify", "--fail-on", "fails,at-risk", "--junit", str(report)).returncode == 1
    document = ElementTree.parse(report).getroot()
    assert [(case.get("name"), [child.tag for child in case]) for case in document.iter("testcase")] == [
        ("NOTE-001#C1", []),
        ("NOTE-001#C2", ["failure"]),
        ("NOTE-001#C3", ["skipped"]),
        ("CASE-001 at risk", ["failure"]),
    ]
    assert document[0].attrib == {"name": "claims", "tests": "4", "failures": "2", "errors": "0", "skipped": "1"}
    assert "<a> & ]]>" in document.find(".//failure").get("message")


@pytest.mark.parametrize("options", [{"fail_on": "failz"}, {"fail_on": ""}, {"junit": "."}])
def test_an_invalid_option_is_refused(book, options):
    with pytest.raises(UsageError, match=r"--fail-on takes|--junit must"):
        book.record.verify(**options)
