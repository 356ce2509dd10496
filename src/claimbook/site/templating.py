"""Jinja, set up so that a file in the record's templates/ overrides or extends the packaged one."""

import re
import traceback
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from claimbook.errors import ClaimbookError, SiteError
from claimbook.settings import Settings
from claimbook.site import filters, urls
from claimbook.utils import files
from claimbook.utils.resources import get_data_directory
from claimbook.utils.version import __version__

_PARENT_URL = re.compile(r'( (?:href|src|data-root)=")\.\./')


class _MacroNamespace:
    """The macros of parts.html. The record's parts.html needs to define only those that it overrides."""

    def __init__(self, jinja: jinja2.Environment) -> None:
        self._jinja = jinja

    def __getattr__(self, name: str) -> Any:
        override = getattr(self._jinja.get_template("parts.html").module, name, None)
        macro = override or getattr(self._jinja.get_template("claimbook/parts.html").module, name)
        setattr(self, name, macro)
        return macro


class TemplateRenderer:
    """The templates of the record at `root`, with `settings` as a global variable."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._directories = root / "templates", get_data_directory("templates")
        packaged = jinja2.PrefixLoader({"claimbook": jinja2.FileSystemLoader(self._directories[1])})
        (cache_directory := files.get_state_directory(root) / "templates").mkdir(exist_ok=True)
        self._jinja = jinja2.Environment(
            loader=jinja2.ChoiceLoader([jinja2.FileSystemLoader(self._directories), packaged]),
            bytecode_cache=jinja2.FileSystemBytecodeCache(str(cache_directory), f"{jinja2.__version__}-%s"),
            autoescape=True,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        self._jinja.filters.update(filters.FILTERS)
        self._jinja.globals.update(
            settings=settings,
            version=__version__,
            verdict_descriptions=filters.VERDICT_DESCRIPTIONS,
            basis_descriptions=filters.BASIS_DESCRIPTIONS,
            audit_descriptions=filters.AUDIT_DESCRIPTIONS,
            get_entry_url=lambda address: urls.UP + urls.get_entry_url(address),
            get_list_url=lambda name: urls.UP + urls.get_list_url(name),
        )
        self._macros = self._jinja.globals["parts"] = _MacroNamespace(self._jinja)

    def render_page(self, path: str, template: str, variables: dict[str, Any]) -> str:
        """Render `template` with `variables` for the output file `path`.

        Templates write URLs for a page one directory deep. They are adjusted for a page at the site's root.

        Raises:
            SiteError: The template is invalid.
        """
        try:
            html = self._jinja.get_template(template).render(variables)
        except Exception as error:
            raise self._convert_error(error) from None
        return html if "/" in path else _PARENT_URL.sub(r"\1./", html)

    def call_macro(self, macro: str, *arguments: Any) -> Markup:
        """Call `macro` of parts.html with `arguments`.

        Raises:
            SiteError: The macro is invalid.
        """
        try:
            return getattr(self._macros, macro)(*arguments)  # type: ignore[no-any-return]
        except Exception as error:
            raise self._convert_error(error) from None

    def _convert_error(self, error: Exception) -> Exception:
        """Convert an `error` in a template to a SiteError with its file and line. Return any other unchanged."""
        frames = traceback.extract_tb(error.__traceback__)
        locations = [
            f"templates/{Path(frame.filename).relative_to(directory)}:{frame.lineno}"
            for frame in frames
            for directory in self._directories
            if Path(frame.filename).is_relative_to(directory)
        ]
        if isinstance(error, UnicodeDecodeError):
            return SiteError("a file in templates/ is not UTF-8 text. Save it as UTF-8.")
        if isinstance(error, ClaimbookError) or not locations:
            return error
        cause = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, RecursionError):
            cause = 'it includes itself. To build on the packaged template, write {% extends "claimbook/NAME" %}'
        elif isinstance(error, jinja2.TemplateNotFound):
            cause = f"there is no template {error.name}"
        return SiteError(f"{locations[-1]}: {cause}. Fix or remove the template.")
