"""Watch a record for the changes that can affect its site."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event

from claimbook.errors import SiteError


def watch_changes(root: Path, get_output_directory: Callable[[], Path], stop: Event | None) -> Iterator[set[str]]:
    """Yield each batch of changed paths, or an empty set after 0.1 s without any. The watch starts before the first.

    Args:
        root: The record's root directory, to which the paths are relative.
        get_output_directory: Returns the real path of the site, in which only deletions count.
        stop: Ends the iteration when it is set.

    Raises:
        SiteError: The operating system cannot watch `root`.
    """
    import watchfiles

    default_filter = watchfiles.DefaultFilter(ignore_dirs=[])

    def is_relevant(change: watchfiles.Change, path: str) -> bool:
        relative_path = path.removeprefix(str(root))
        if not relative_path or "/__pycache__" in relative_path or "/." in relative_path.removesuffix("/.gitignore"):
            return False
        if f"{path}/".startswith(f"{get_output_directory()}/"):
            return change is watchfiles.Change.deleted
        return default_filter(change, path)

    # watchfiles does not follow symlinks.
    symlinks = [path for name in ("record", "checks", "models", "templates") if (path := root / name).is_symlink()]
    batches = watchfiles.watch(
        *(root, *filter(Path.exists, symlinks)),
        watch_filter=is_relevant,
        debounce=400,
        step=15,
        stop_event=stop,
        rust_timeout=100,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    try:
        for batch in batches:
            yield {os.path.relpath(path, root) for _, path in batch}
    except OSError as error:
        raise SiteError(f"cannot watch {root}: {error}. Set WATCHFILES_FORCE_POLLING=1 to poll instead.") from None
