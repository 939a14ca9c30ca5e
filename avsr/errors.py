"""The one error that users are meant to see, and help with wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

SHOWN = 10


class AvsrError(Exception):
    """Bad input. The message names the thing, the cause and the remedy."""


class Problems:
    """Gathers faults, so that one pass can tell them all. A `strict` one raises the first."""

    def __init__(self, strict: bool = False) -> None:
        self.found: dict[str, None] = {}  # in order, and each once
        self._strict = strict

    def add(self, message: str) -> None:
        if self._strict:
            raise AvsrError(message)
        self.found[message] = None

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A fault ends the block, and no more than that."""
        try:
            yield
        except AvsrError as error:
            if self._strict:
                raise
            self.add(str(error))

    def until_fault[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """So that what came before it can be used."""
        with self.noted():
            yield from items

    def refuse(self) -> None:
        if self.found:
            advice = "\n`avsr check` lists them all." * (len(self.found) > SHOWN)
            raise AvsrError(some_of(self.found, "\n") + advice)


STRICT = Problems(strict=True)


def some_of(items: Iterable[str], separator: str = ", ", limit: int = SHOWN) -> str:
    """Join the first few items, and count the rest."""
    names = list(items)
    rest = [f"and {len(names) - limit} more"] if len(names) > limit else []
    return separator.join(names[:limit] + rest)


def printable(text: str) -> str:
    """On one line, with escapes for the bytes of a file's name that are not UTF-8."""
    return " ".join(text.encode(errors="backslashreplace").decode().splitlines())
