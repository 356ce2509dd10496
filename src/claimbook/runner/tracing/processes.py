"""Queries about other processes through /proc. Each gives an empty answer where there is no /proc."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def read_process_ids(thread_id: int) -> tuple[int, int]:
    """Return the id of the process that has the thread `thread_id`, and the id of its parent; or (0, 0)."""
    with suppress(OSError), open(f"/proc/{thread_id}/status", "rb") as stream:
        if match := re.search(rb"\nTgid:\s*(\d+).*?\nPPid:\s*(\d+)", stream.read(), re.DOTALL):
            return int(match[1]), int(match[2])
    return 0, 0


def list_descendants(ancestor_id: int) -> list[int]:
    """Return the ids of all the descendants of the process `ancestor_id`."""
    children = defaultdict(list)
    with suppress(OSError):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            children[read_process_ids(pid)[1]].append(pid)
    descendants = children.pop(ancestor_id, [])
    for pid in descendants:
        descendants += children.pop(pid, [])
    return descendants


def is_port_owned_by_descendant(port: int) -> bool:
    """Whether a descendant of this process has a TCP or UDP socket on the local port `port`."""
    sockets = set()
    for table in ("tcp", "tcp6", "udp", "udp6"):
        with suppress(OSError):
            rows = (line.split() for line in Path("/proc/net", table).read_text().splitlines()[1:])
            sockets |= {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}")}
    for pid in list_descendants(os.getpid()) if sockets else ():
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    if os.readlink(f"/proc/{pid}/fd/{descriptor}") in sockets:
                        return True
    return False


def count_inherited_resources() -> tuple[int, int]:
    """Return the numbers of threads and of open descriptors of this process."""
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
