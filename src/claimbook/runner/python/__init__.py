"""The instrumentation inside each Python process of a check, and the backend for `@check` functions."""
