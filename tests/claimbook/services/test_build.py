"""`build` writes the site before its checks finish."""

import pytest

from claimbook.services import build
from claimbook.services.verify import Progress
from scratch import Scratch
from site_pages import read_page


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "_MIN_UPDATE_INTERVAL", 0)
    monkeypatch.setattr(build, "_MAX_UPDATE_SHARE", 10**6)
    scratch = Scratch(tmp_path)
    scratch.write_reading(rows=2)
    for name, row, seconds in ("first", "C1", 1), ("second", "C2", 0):
        body = f'    time.sleep({seconds})\n    run.expect("so", True)\n'
        scratch.write_checks(
            name, f'import time\n@check("NOTE-1#{row}", timeout={30 + 60 * seconds})\ndef it(run):\n{body}'
        )
    return scratch


class PageRecorder(Progress):
    """Records the text of the claims list just before each check starts."""

    def __init__(self):
        self.pages = {}

    def on_published(self, index):
        self.site = index.parent

    def on_started(self, check, regime):
        self.pages[check.id] = read_page(self.site, "claims/index.html").text


def test_the_site_marks_unfinished_checks_and_gains_verdicts_shortest_first(scratch):
    scratch.record.build(jobs=1, progress=(recorder := PageRecorder()))
    assert list(recorder.pages) == ["second.it", "first.it"]
    assert [page.count("queued") for page in recorder.pages.values()] == [2, 1]
    assert ["“so” is true" in page for page in recorder.pages.values()] == [False, True]
    for path in ("index.html", "claims/index.html", "checks/first.it.html"):
        assert "activity" not in (recorder.site / path).read_text()


def test_the_activity_tracker_forwards_every_event_of_a_verification():
    events = {name for name in vars(Progress) if not name.startswith("_")} - {"on_published"}
    assert events <= vars(build.ActivityTracker).keys()


def test_an_interrupted_build_leaves_no_check_marked(scratch):
    class Interrupter(Progress):
        def on_started(self, check, regime):
            assert "2 checks have not finished" in read_page(scratch.root / "site", "index.html").text
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scratch.record.build(progress=Interrupter())
    assert "activity" not in (scratch.root / "site/index.html").read_text()
