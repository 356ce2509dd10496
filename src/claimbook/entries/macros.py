r"""Expand the LaTeX macros that an entry defines with `\newcommand` and related commands.

The MathML converter can expand macros too, but then the size and depth of its input cannot be checked first, and a
recursive macro overflows its stack.
"""

import re
from typing import NamedTuple

from claimbook.errors import ClaimbookError

MAX_EXPANSION_TOKENS = 1_000_000
"""The limit for all the formulas of one text together."""
MAX_FORMULA_TOKENS = 20_000
DEFINITION = re.compile(r"\\(?:(?:new|renew|provide)command|DeclareMathOperator|[egx]?def|let)(?![A-Za-z])")

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|#[1-9]|.", re.DOTALL)
_COMMAND = re.compile(r"\\[A-Za-z]+")


class LatexSyntaxError(ClaimbookError):
    """A macro's definition or call is malformed."""


class LatexLimitError(ClaimbookError):
    """A formula exceeds a size or nesting limit."""


class _Macro(NamedTuple):
    parameter_count: int
    default_argument: list[str] | None
    body: list[str]


class MacroExpander:
    """Holds the macros defined so far in one text."""

    def __init__(self) -> None:
        self._macros: dict[str, _Macro] = {}
        self._expanded_token_count = 0

    def expand_macros(self, latex: str) -> str:
        """Record and remove the definitions in `latex`, and replace each call of a defined macro.

        Raises:
            LatexSyntaxError: A definition or a call lacks an argument.
            LatexLimitError: The expansion exceeds MAX_FORMULA_TOKENS or MAX_EXPANSION_TOKENS.
        """
        if not self._macros and not DEFINITION.search(latex):
            return latex
        stack: list[str] = _TOKEN.findall(latex)[::-1]
        output: list[str] = []
        limit = min(self._expanded_token_count + MAX_FORMULA_TOKENS, MAX_EXPANSION_TOKENS)
        while stack:
            token = stack.pop()
            if macro := self._macros.get(token):
                stack += reversed(self._expand_call(macro, stack, limit))
            elif DEFINITION.match(token):
                self._read_definition(token, stack)
            else:
                is_joined = token.isalpha() and output and _COMMAND.fullmatch(output[-1])
                output.append(f" {token}" if is_joined else token)
        return "".join(output)

    def _expand_call(self, macro: _Macro, stack: list[str], limit: int) -> list[str]:
        arguments = []
        if macro.default_argument is not None:
            optional_argument = _pop_optional_argument(stack)
            arguments.append(macro.default_argument if optional_argument is None else optional_argument)
        arguments += [_pop_argument(stack) for _ in range(macro.parameter_count - len(arguments))]
        arguments_by_parameter = {f"#{number}": tokens for number, tokens in enumerate(arguments, 1)}
        pieces = [arguments_by_parameter.get(token, [token]) for token in macro.body]
        self._expanded_token_count += 1 + len(pieces) + sum(map(len, pieces))
        if self._expanded_token_count > limit:
            raise LatexLimitError("its macros expand without end, or to too much text")
        return [token for piece in pieces for token in piece]

    def _read_definition(self, command: str, stack: list[str]) -> None:
        star = "*" if _pop_if_next(stack, "*") else ""
        name = "".join(_pop_argument(stack)).strip()
        if command == r"\let":
            raise LatexSyntaxError(r"\let is not supported; use \newcommand")
        if command == r"\DeclareMathOperator":
            macro = _Macro(0, None, [r"\operatorname", *star, "{", *_pop_argument(stack), "}"])
        elif command.endswith("def"):
            parameter_count = 0
            while _pop_if_next(stack, f"#{parameter_count + 1}"):
                parameter_count += 1
            macro = _Macro(parameter_count, None, _pop_argument(stack))
        else:
            count_text = "".join(_pop_optional_argument(stack) or "0").strip()
            if not re.fullmatch("[0-9]", count_text):
                raise LatexSyntaxError(f"the number of arguments of {name} must be 0 to 9, got `{count_text[:20]}`")
            macro = _Macro(int(count_text), _pop_optional_argument(stack), _pop_argument(stack))
        if not name.startswith("\\"):
            raise LatexSyntaxError(f"{command} must be followed by a command name, got `{name[:20]}`")
        if command != r"\providecommand" or name not in self._macros:
            self._macros[name] = macro


def _pop_if_next(stack: list[str], expected_token: str) -> bool:
    """Pop whitespace, and then `expected_token` if it is next."""
    while stack and stack[-1].isspace():
        stack.pop()
    return bool(stack and stack[-1] == expected_token and stack.pop())


def _pop_argument(stack: list[str]) -> list[str]:
    if _pop_if_next(stack, "{"):
        return _pop_group(stack, "}")
    if not stack:
        raise LatexSyntaxError("a macro lacks an argument")
    return [stack.pop()]


def _pop_optional_argument(stack: list[str]) -> list[str] | None:
    return _pop_group(stack, "]") if _pop_if_next(stack, "[") else None


def _pop_group(stack: list[str], closing_token: str) -> list[str]:
    tokens: list[str] = []
    depth = 0
    while stack:
        token = stack.pop()
        if token == closing_token and not depth:
            return tokens
        depth += (token == "{") - (token == "}")
        tokens.append(token)
    raise LatexSyntaxError(f"a macro's argument lacks its closing `{closing_token}`")
