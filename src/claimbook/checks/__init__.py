"""The API that checks are written with (`check` and `Run`), and its statistical methods.

Evidence records a fingerprint of the modules in this directory, so a change to their code reruns every check.
"""
