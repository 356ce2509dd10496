"""The unit of work. A job renders a few files, and runs again when its signature or one of its dependencies changes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import orjson

from claimbook.site import urls

Element = TypeVar("Element")
PAGE_SIZE = 200
_SCRIPT_PREFIX, _SCRIPT_SUFFIX = b"claimbook.receiveData(", b")\n"


class Job(NamedTuple):
    name: str
    signature: str
    render: Callable[..., None]
    """Called with a `RenderContext` and `arguments`."""
    arguments: tuple[Any, ...] = ()
    weight: int = 1
    """The approximate cost, in entry pages."""


class Pager(NamedTuple):
    """One page of a paginated list."""

    name: str
    number: int
    page_count: int

    def get_url(self, page_number: int) -> str:
        """Return the URL of page `page_number` of the same list, for use in a template."""
        return urls.UP + urls.get_list_url(self.name, page_number)

    @property
    def path(self) -> str:
        return urls.get_list_url(self.name, self.number)

    @property
    def linked_numbers(self) -> list[int]:
        """The pages to link to: the first, the last, and two on either side of this one."""
        return sorted({1, self.page_count, *range(max(self.number - 2, 1), min(self.number + 2, self.page_count) + 1)})


def split_into_pages(name: str, elements: Sequence[Element]) -> Iterator[tuple[Pager, Sequence[Element]]]:
    """Yield each page of the list `name` with its slice of `elements`. An empty list has one page."""
    offsets = range(0, len(elements) or 1, PAGE_SIZE)
    for number, offset in enumerate(offsets, 1):
        yield Pager(name, number, len(offsets)), elements[offset : offset + PAGE_SIZE]


def encode_data_script(value: Any) -> bytes:
    """Encode `value` as a script, which is the only kind of data file that a `file:` page may load."""
    return b"".join([_SCRIPT_PREFIX, orjson.dumps(value, option=orjson.OPT_SORT_KEYS), _SCRIPT_SUFFIX])


def decode_data_script(content: bytes) -> Any:
    """Return the value that `encode_data_script` encoded as `content`."""
    return orjson.loads(content[len(_SCRIPT_PREFIX) : -len(_SCRIPT_SUFFIX)])
