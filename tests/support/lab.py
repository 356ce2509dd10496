"""A small record in which to try checks. The check NAME is `checks/NAME.py`, and has a claim to itself."""

import shutil
import textwrap
import time
from pathlib import Path

from claimbook import Record
from claimbook.evidence import store
from claimbook.evidence.error_details import load_error_details
from scratch import Scratch


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Lab(Scratch):
    def __init__(self, root):
        self.root = Path(root)
        self.claims = {}
        (self.root / "record").mkdir(parents=True, exist_ok=True)

    def edit(self, path, old, new):
        file = self.root / path
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def check(self, name, body, options="", top=""):
        """Write a check with this body. `options` go in its decorator, and `top` above that."""
        if name not in self.claims:
            self.claims[name] = claim = f"CLAIM-{len(self.claims) + 1:03}"
            self.write(f"record/claims.d/{claim}.md", f"---\ntitle: What {name} tests\n---\n")
        head = f"import os, sys\nfrom pathlib import Path\nfrom claimbook import check\n{textwrap.dedent(top)}\n"
        head += f'@check("{self.claims[name]}", {options})\ndef it(run, value=None):\n'
        self.write(f"checks/{name}.py", head + textwrap.indent(textwrap.dedent(body).strip(), "    ") + "\n")

    def install_package(self, name, version, source):
        """Treat the root as a directory of installed packages, and install the package `name` in it."""
        for old_metadata in self.root.glob(f"{name}_dist-*"):
            shutil.rmtree(old_metadata)
        self.write(f"{name}/__init__.py", source)
        self.write(f"{name}_dist-{version}.dist-info/RECORD", f"{name}/__init__.py,,\n")

    def list_runs(self, name):
        """Return the evidence of a check, oldest first."""
        paths = (self.root / store.EVIDENCE_DIRECTORY / f"{name.replace('/', '.')}.it").glob("*.json")
        return sorted((store.load_evidence(path.read_bytes()) for path in paths), key=lambda run: run.started)

    def get_findings(self, name, regime_index=0):
        return {finding.name: finding for finding in self.list_runs(name)[-1].outcomes[regime_index].findings}

    def get_values(self, name):
        return {name: finding.estimate for name, finding in self.get_findings(name).items()}

    def get_error(self, name):
        """Return the error of a check's newest run as its author sees it."""
        run = self.list_runs(name)[-1]
        details = load_error_details(self.root, run.check, run.started, run.outcomes[0].regime)
        return details.message if details else run.outcomes[0].error

    def verify(self, *targets, **options):
        """Return each check that ran, with the reason."""
        reasons = Record(self.root).verify(*targets, **options).reasons
        return {check.removesuffix(".it").replace(".", "/"): reason for check, reason in reasons.items()}

    def verify_all_hold(self):
        """Run every check, and assert that each holds and is not run again."""
        assert self.verify()
        failures = {
            name: (verdict, self.get_error(name)) for name, verdict in self.get_verdicts().items() if verdict != "holds"
        }
        reruns = self.verify()
        assert not failures and not reruns, (failures, reruns)

    def get_verdicts(self):
        verdicts = {claim.id: claim.verdict for claim in Record(self.root).claims()}
        return {name: verdicts[claim] for name, claim in self.claims.items()}

    def get_stale_checks(self):
        return {name for name, verdict in self.get_verdicts().items() if verdict == "stale"}
