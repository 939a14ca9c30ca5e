"""Progress bars for long work."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_overrides: dict[str, Any] = {}


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A bar on standard error that appears only once the work has taken a second."""
    return tqdm(items, description, delay=1, mininterval=1, dynamic_ncols=True, **options | _overrides)


def hush() -> None:
    """For a worker, whose parent has the bar."""
    _overrides["disable"] = True
