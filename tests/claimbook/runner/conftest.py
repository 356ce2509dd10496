import pytest

from claimbook.runner.tracing import seccomp
from lab import Lab


@pytest.fixture(params=["traced", "untraced"])
def is_traced(request, monkeypatch):
    """Run the test once with the tracer and once without."""
    if request.param == "traced":
        request.getfixturevalue("tracer")
    else:
        monkeypatch.setenv(seccomp.TRACER_VARIABLE, "off")
    return request.param == "traced"


@pytest.fixture
def tracer(monkeypatch):
    """Skip the test where the tracer is unavailable."""
    monkeypatch.delenv(seccomp.TRACER_VARIABLE, raising=False)
    if not seccomp.is_tracer_available():
        pytest.skip("seccomp user notification is unavailable")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return Lab(tmp_path / "lab")


@pytest.fixture
def site_packages(tmp_path, monkeypatch):
    """A directory on the import path, in which a test can install packages."""
    directory = Lab(tmp_path / "site-packages")
    monkeypatch.syspath_prepend(directory.root)
    return directory
