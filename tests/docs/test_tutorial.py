import re
import shlex
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_runs_as_written(tmp_path):
    steps = re.findall(r"(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", TUTORIAL.read_text(encoding="utf-8"))
    program = f'claimbook() {{ {shlex.quote(sys.executable)} -m claimbook "$@"; }}\n'
    script = program + "".join(f"{commands}echo NEXT STEP\n" for commands, _ in steps)
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    for (_, shown), printed in zip(steps, done.stdout.split("NEXT STEP\n")[:-1], strict=True):
        assert shown in printed
    assert "So does the textbook interval" in (tmp_path / "intervals/site/index.html").read_text(encoding="utf-8")
