"""Keeping every core busy, and a GPU too."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from threading import Thread
from typing import Any

import torch

ITEMS_PER_CORE = 16  # between pauses, in which the caller has the cores
WORTH_FORKING = 100  # items
_inherited: list[Callable[[Any], Any]] = []


def on_all_cores[Item, Outcome](work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """In order, an item to a core: small networks and short files run faster so than spread over all cores.

    Python's lock holds threads to two or three cores' worth, so many items go to forked processes, where that is safe.
    """
    cores = torch.get_num_threads()
    pool: Executor = ThreadPoolExecutor(cores, initializer=_use_one_core)
    may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if may_fork and cores > 1 and len(items) >= WORTH_FORKING:
        yield work(items[0])  # so that what it imports and loads is inherited
        pool = ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _inherit, (work,))
        items, work = items[1:], _inherited_work
    with pool:
        for first in range(0, len(items), group := ITEMS_PER_CORE * cores):
            try:
                outcomes = list(pool.map(work, items[first : first + group], chunksize=4))
            finally:
                torch.set_num_threads(cores)  # the workers also changed the default for new threads
            yield from outcomes


def one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Each item, none of which is None, is made in another thread while the one before is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _use_one_core() -> None:
    torch.get_num_threads()  # or torch's first use in this thread would undo the next line
    torch.set_num_threads(1)


def _inherit(work: Callable[[Any], Any]) -> None:
    _inherited.append(work)
    _use_one_core()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, and with no traceback
    Thread(target=_end_with_parent, daemon=True).start()


def _inherited_work(item: Any) -> Any:
    return _inherited[-1](item)


def _end_with_parent() -> None:
    """Or a killed run's workers would live on, and hold its lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
