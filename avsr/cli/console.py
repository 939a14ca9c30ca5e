"""Notes and errors, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from avsr.errors import AvsrError


def show_notes() -> None:
    logger = logging.getLogger("avsr")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the program with the message alone. Hydra would print a traceback, and go on with a sweep."""
    try:
        yield
    except AvsrError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"error: {error}. Check the path, its permissions and the free space.")
