"""Small records for tests of the tool, and the command line as a user runs it."""

import json
import subprocess
import sys
import textwrap

from claimbook import Record
from claimbook.entries.ids import KIND_DIRECTORIES

TABLE = "| id | claim | strength | support |\n|---|---|---|---|\n"


class Scratch:
    def __init__(self, root):
        self.root = root
        self.record = Record.init(root)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return file

    def write_entry(self, name, front="", body=""):
        directory = KIND_DIRECTORIES.get(name.partition("-")[0], "other")
        lines = "".join(f"{line}\n" for line in [f"title: About {name.lower()}", *front.splitlines()])
        return self.write(f"record/{directory}/{name}.md", f"---\n{lines}---\n{body}".encode())

    def write_reading(self, name="NOTE-001", rows=3, body=""):
        claims = "".join(f"| C{n} | Claim number {n} | strong | §{n} |\n" for n in range(1, rows + 1))
        return self.write_entry(name, body=f"{TABLE}{claims}\n{body}")

    def write_checks(self, module, source):
        return self.write(f"checks/{module}.py", "from claimbook import check\n" + textwrap.dedent(source))

    def get_verdicts(self):
        return {claim.id: claim.verdict for claim in self.record.claims()}

    def list_problems(self):
        return [str(problem) for problem in self.record.lint()]

    def run(self, *arguments, **options):
        command = [sys.executable, "-m", "claimbook", "-C", str(self.root), *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)

    def run_json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)
