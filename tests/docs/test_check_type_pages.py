"""The examples in the pages on pytest tests, notebooks and scripts run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DIRECTORY = Path(__file__).parents[2] / "docs/how-to"
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
LACKS_R = not shutil.which("Rscript") and os.environ.get("CLAIMBOOK_REQUIRE_TOOLS") != "1"


@pytest.mark.parametrize(
    "name", ["pytest", "notebooks", pytest.param("scripts", marks=pytest.mark.skipif(LACKS_R, reason="needs Rscript"))]
)
def test_page_runs_as_written(tmp_path, name):
    steps = re.findall(
        r"(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)\n```)?", (DIRECTORY / f"{name}.md").read_text("utf-8")
    )
    command = ["sh", "-ec", "".join(f"{commands}echo NEXT STEP\n" for commands, _ in steps)]
    process = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, encoding="utf-8", check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    for (_, expected_output), output in zip(steps, process.stdout.split("NEXT STEP\n")[:-1], strict=True):
        assert expected_output in output
