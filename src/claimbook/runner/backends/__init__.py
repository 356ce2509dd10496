"""One backend for each type of check. A backend runs inside the traced process of a task."""
