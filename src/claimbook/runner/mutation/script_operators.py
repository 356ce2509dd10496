"""Mutation operators for R and Julia source, on the tokens that Pygments finds."""

import re
from collections.abc import Iterator
from functools import partial

from claimbook.runner.mutation.mutant import Mutation

LEXER_BY_SUFFIX = {".r": "r", ".jl": "julia"}

_OPERATORS = {"+": "-", "-": "+", "*": "/", "/": "*", "^": "*", "<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!="}
_FIXED_SEED = re.compile(rb"\b((?:set\.seed|seed!|MersenneTwister|Xoshiro|StableRNG)\(\s*(?:seed\s*=\s*)?)(?=[\w.])")
# These lines record findings, validate or seed. Changing them would fail any check, or none.
_SKIPPED_LINE = re.compile(
    r"claimbook|\bcb_|stopifnot|\bexpect_|@assert|@test|\bstop\(|set\.seed|seed!|\b(above|below|equals|within)\b", re.I
)


def list_script_mutations(content: bytes, suffix: str) -> list[Mutation]:
    """Return the mutations of the operators and numbers in `content`, a file with a `suffix` in `LEXER_BY_SUFFIX`."""
    from pygments.lexers import get_lexer_by_name

    text = content.decode(errors="surrogateescape")
    lines, line, mutations = text.split("\n"), 1, []
    for offset, token_type, token in get_lexer_by_name(LEXER_BY_SUFFIX[suffix]).get_tokens_unprocessed(text):
        for replacement, operator, priority in _iter_replacements(str(token_type), token):
            if not _SKIPPED_LINE.search(lines[line - 1]):
                build_content = partial(_replace_token, text, offset, token, replacement)
                mutations.append(Mutation(line, operator, f"{token} → {replacement}", build_content, priority))
        line += token.count("\n")
    return mutations


def offset_fixed_seeds(content: bytes, offset: int) -> bytes:
    """Return R or Julia source in which `offset` is added to the argument of each call that sets a seed."""
    return _FIXED_SEED.sub(rb"\g<1>%d + " % offset, content)


def _iter_replacements(token_type: str, token: str) -> Iterator[tuple[str, str, int]]:
    if token_type.startswith("Token.Operator") and token in _OPERATORS:
        yield _OPERATORS[token], "replace an operator", 1
    elif token_type.startswith("Token.Literal.Number") and (match := re.fullmatch(r"([+-]?)(\d+(\.\d+)?)", token)):
        value = float(match[2]) if match[3] else int(match[2])
        yield f"{match[1]}{value / 2 if 0 < value < 1 else value * 2 or 1}", "change a constant", 2


def _replace_token(text: str, offset: int, token: str, replacement: str) -> bytes:
    return (text[:offset] + replacement + text[offset + len(token) :]).encode(errors="surrogateescape")
