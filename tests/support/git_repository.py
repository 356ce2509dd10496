"""Records in temporary git repositories."""

import os
import subprocess

from claimbook import Record
from scratch import Scratch

GIT_VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Test"), ("EMAIL", "test@example.org"))
}


class GitRecord(Scratch):
    """A record whose repository is at `root`, or at `top_directory` if the record is in a subdirectory."""

    def __init__(self, root, top_directory=None):
        super().__init__(root)
        self.run_git("init", "--quiet", "--initial-branch=main", str(top_directory or root))

    def run_git(self, *arguments, check=True):
        environment = os.environ | GIT_VARIABLES
        process = subprocess.run(["git", *arguments], cwd=self.root, env=environment, capture_output=True, check=False)
        assert not (check and process.returncode), process.stdout + process.stderr
        return process.stdout.decode()

    def commit_all(self):
        self.run_git("add", "--all")
        self.run_git("commit", "--quiet", "--allow-empty", "--message", "Change")

    def make_clone(self, root):
        self.run_git("clone", "--quiet", ".", str(root))
        clone = object.__new__(GitRecord)
        clone.root, clone.record = root, Record(root)
        return clone

    def list_conflicts(self):
        return self.run_git("diff", "--name-only", "--diff-filter=U").split()
