"""Number formatting, for the terminal and the site alike."""


def format_count(number: int, noun: str, plural: str = "") -> str:
    """Return `number` with `noun` or its `plural`, which by default is `noun` with an s."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
