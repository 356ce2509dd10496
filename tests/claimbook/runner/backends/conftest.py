import json
import os
import shutil
import textwrap

import pytest

from claimbook import Record
from claimbook.evidence import store
from claimbook.evidence.error_details import load_error_details
from lab import Lab


class Project(Lab):
    """A record in which the check ID has a claim to itself. `CLAIM` in a source stands for that claim."""

    def add_claim(self, check_id):
        claim = self.claims.setdefault(check_id, f"CLAIM-{len(self.claims) + 1:03}")
        self.write(f"record/claims.d/{claim}.md", f"---\ntitle: What {check_id} tests\n---\n")
        return claim

    def add_script(self, path, source, options="", shebang=""):
        check_id = os.path.splitext(path.partition("/")[2])[0].replace("/", ".")
        self.write(path, f"{shebang}# claimbook: {self.add_claim(check_id)} {options}\n{textwrap.dedent(source)}\n")

    def add_notebook(self, name, sources, options="", kernel_name="python3", language="python"):
        sources = [f"# claimbook: {self.add_claim(name)} {options}", *sources]
        defaults = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
        cells = [defaults | (source if isinstance(source, dict) else {"source": source}) for source in sources]
        metadata = {"kernelspec": {"name": kernel_name, "display_name": "Kernel", "language": language}}
        document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
        return self.write(f"checks/{name}.ipynb", json.dumps(document, indent=1).encode())

    def list_runs(self, check_id):
        paths = (self.root / store.get_check_directory(check_id)).glob("*.json")
        return sorted((store.load_evidence(path.read_bytes()) for path in paths), key=lambda run: run.started)

    def get_private_output(self, check_id):
        run = self.list_runs(check_id)[-1]
        return " ".join(load_error_details(self.root, run.check, run.started, run.outcomes[0].regime) or ())

    def verify(self, *targets, **options):
        return Record(self.root).verify(*targets, **options).reasons


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def r_interpreter():
    if not shutil.which("Rscript"):
        report = pytest.fail if os.environ.get("CLAIMBOOK_REQUIRE_TOOLS") == "1" else pytest.skip
        report("Rscript is not installed. Install R, testthat and IRkernel to run this test")
