"""Keep a notebook from changing the environment with a package installer."""

import re

INSTALLER_VARIABLES = {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "CONDA_DRY_RUN": "1"}
"""For an installer that is started in a way that `remove_installer_commands` does not recognize."""

_COMMAND = (
    r"""(?:sudo\s+)?(?:(?:\S*python[\d.]*|"?\{sys\.executable\}"?|\$\S+)\s+-m\s+)?(?:\S*/)?"""
    r"(?:pip[\d.]*|uv(?:\s+pip)?|conda|mamba|micromamba|apt(?:-get)?)(?:\s+-\S+)*"
    r"\s+(?:install|uninstall|update|upgrade|remove|add|sync)\b"
    r"""(?:\\\n|"[^"\n]*"|'[^'\n]*'|\d?>&\d|&>|[^;&|\n])*"""
)
_MAGIC_LINE = re.compile(rf"^([ \t]*)[%!]+[ \t]*{_COMMAND}$", re.MULTILINE)
_SHELL_COMMAND = re.compile(rf"(^[ \t]*|[;&|!(][ \t]*|\b(?:then|do|else)[ \t]+){_COMMAND}", re.MULTILINE)
_SHELL_ESCAPE = re.compile(r"^[ \t]*(?:\w+[ \t]*=[ \t]*)?!(?:\\\n|.)*", re.MULTILINE)
_SHELL_CELL = re.compile(r"\s*%%(?:bash|sh|script[ \t]+\S*sh|system|sx|!)(?!\S)")


def remove_installer_commands(source: str) -> str:
    """Return the cell `source` with each command that installs or removes packages replaced by a no-op."""
    if _SHELL_CELL.match(source):
        return _SHELL_COMMAND.sub(r"\1true ", source)
    # IPython reads a cell of one line, such as `pip install x`, as a magic.
    if re.fullmatch(_COMMAND, source.strip()):
        return ""
    source = _MAGIC_LINE.sub(r"\1pass", source)
    return _SHELL_ESCAPE.sub(lambda escape: _SHELL_COMMAND.sub(r"\1true ", escape[0]), source)
