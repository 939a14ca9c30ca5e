"""The one error that users are meant to see, and help with wording it."""

from collections.abc import Iterable


class AvsrError(Exception):
    """Bad input. The message names the thing, the cause and the remedy."""


def some_of(items: Iterable[str], separator: str = ", ", limit: int = 10) -> str:
    """Join the first few items, and count the rest."""
    names = list(items)
    rest = [f"and {len(names) - limit} more"] if len(names) > limit else []
    return separator.join(names[:limit] + rest)
