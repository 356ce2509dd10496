"""The command line: options in, text or JSON out."""

import atexit
import gc
import io
import os
import sys

from claimbook.errors import ClaimbookError

# Start-up and most commands allocate many objects and next to no cycles. Python's default is 700.
_GC_THRESHOLD = 100_000


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        # File names would otherwise depend on the locale, and Python can only change that as it starts.
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    gc.set_threshold(_GC_THRESHOLD)
    # The interpreter's last collection would visit every object.
    atexit.register(gc.freeze)
    from claimbook.cli.app import app
    from claimbook.cli.output import print_stderr

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        # Arguments are UTF-8 whatever the locale says.
        app([os.fsencode(argument).decode() for argument in sys.argv[1:]], prog_name="claimbook")
    except ClaimbookError as error:
        print_stderr(f"error: {error}")
        sys.exit(error.exit_code)
    except UnicodeDecodeError:
        print_stderr("error: an argument is not UTF-8 text.")
        sys.exit(2)
    except OSError as error:
        print_stderr(f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}")
        sys.exit(1)
