"""The site in Firefox. Playwright cannot drive a stock Firefox, so a script in the browser runs the scenario."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from threading import Timer

from claimbook.site.server import run_server

# Without DNS or a proxy, the browser reaches only the test's server.
PREFERENCES = {"browser.dom.window.dump.enabled": True, "network.dns.disabled": True, "network.proxy.type": 0}


def run_firefox(program, url, profile):
    """Open `url`, and return the observations that its script prints."""
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, url]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "env": os.environ | {"HOME": str(profile)}}
    with subprocess.Popen(command, encoding="utf-8", start_new_session=True, **options) as firefox:
        (timer := Timer(120, os.killpg, (firefox.pid, signal.SIGKILL))).start()
        try:
            line = next(line for line in firefox.stdout if line.startswith("observations "))
        finally:
            timer.cancel()
            os.killpg(firefox.pid, signal.SIGKILL)
    return json.loads(line.removeprefix("observations "))


def test_search_filters_popovers_figures_and_redirects_work_at_320_pixels(find_browser, site, tmp_path):
    program = find_browser("firefox", "firefox-esr")
    shutil.copytree(site, tmp_path / "served/site")
    shutil.copy(Path(__file__).with_name("firefox_scenario.js"), tmp_path / "served")
    (tmp_path / "served/index.html").write_text(
        '<meta charset="utf-8"><body><script src="firefox_scenario.js"></script>'
    )
    with run_server(tmp_path / "served", 0) as server:
        observations = run_firefox(program, server.url, tmp_path / "profile")
    assert observations == {
        "errors": [],
        "overflowingPages": [],
        "firstResults": ["Claim · NOTE-001#C2", *["Reading · NOTE-001"] * 3],
        "filteredClaims": ["NOTE-001#C2", "NOTE-001#C3"],
        "isPopoverOpen": True,
        "scrollHints": ["Scroll sideways for more columns →"],
        "viewerWidth": 400,
    }
