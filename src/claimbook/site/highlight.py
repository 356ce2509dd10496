"""Highlight source code as HTML, line by line."""

import re
from pathlib import Path

from markupsafe import Markup

from claimbook.site.sources import Module
from claimbook.utils import files

# A larger file is shown without highlighting, which would take seconds.
_MAX_HIGHLIGHTED_BYTES = 300_000
_LANGUAGES = {".py": "python", ".r": "r", ".jl": "julia", ".sh": "bash"}


def get_highlighted_lines(root: Path, module: Module) -> list[Markup]:
    """Return the lines of `module` as HTML. Highlighting is slow, so the result is cached under `root` by digest."""
    import pygments

    cache_path = files.get_state_directory(root) / "highlighted" / files.hash_bytes(module.path.encode())
    version = f"{module.digest} {pygments.__version__}"
    try:
        cached_version, *lines = cache_path.read_bytes().decode().split("\n")
    except (OSError, ValueError):
        cached_version, lines = "", []
    if cached_version != version or lines[-1:] != [version]:
        language = _LANGUAGES.get(Path(module.path).suffix.lower(), "text")
        lines = [*highlight_source(module.data.decode("utf-8-sig", errors="replace"), language), version]
        files.write_file(cache_path, "\n".join([version, *lines]), durable=False)
    return list(map(Markup, lines[:-1]))


def highlight_source(source: str, language: str) -> list[str]:
    """Return the lines of `source` as HTML. `language` is a language's name; an unknown one is not highlighted."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    is_highlighted = language in _LANGUAGES.values() and len(source) <= _MAX_HIGHLIGHTED_BYTES
    lexer = get_lexer_by_name(language if is_highlighted else "text", stripnl=False)
    html: str = highlight(source, lexer, HtmlFormatter(nowrap=True))
    return re.sub(r'<span class="[npw]">([^<]*)</span>', r"\1", html).split("\n")[:-1]
