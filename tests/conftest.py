"""Set-up for every test: compiled code is cached by a hash of the sources, and property tests are seeded."""

import hashlib
import os
import signal
from pathlib import Path

from hypothesis import settings

ROOT = Path(__file__).parent.parent

# numba's own cache would miss an edit to a callee or a constant in another file.
sources = hashlib.sha256(b"".join(path.read_bytes() for path in sorted((ROOT / "models").rglob("*.py"))))
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / ".claimbook" / "test-cache" / sources.hexdigest()[:16])
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A job started in the background ignores Ctrl-C, and the tests that send it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
