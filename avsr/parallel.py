"""Keeping every core busy, and a GPU too."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import batched
from threading import Thread
from typing import Any

import torch

from avsr.progress import hush, progress

WORTH_FORKING = 64  # files
LARGEST_SHARE = 10  # files
SHARES_PER_CORE = 8  # between pauses
_inherited: list[Callable[[Any], Any]] = []


def forks_for(files: int) -> bool:
    """Python's lock holds threads to two or three cores' worth, so many files go to processes, where that is safe."""
    may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return may_fork and torch.get_num_threads() > 1 and files >= WORTH_FORKING


def on_all_cores[File, Outcome](
    work: Callable[[Sequence[File]], list[Outcome]], files: Sequence[File], description: str, pauses: bool
) -> Iterator[Outcome]:
    """The outcomes in order, from a few files to a core, which is faster than all cores on each file.

    pauses: whether the caller wants the cores while it has outcomes, and only a few are to be held.
    """
    cores, forks = torch.get_num_threads(), forks_for(len(files))
    pool: Executor = ThreadPoolExecutor(cores, initializer=_use_one_core)
    with progress(None, description, total=len(files), unit="file") as bar:
        if forks:
            yield from work(files[:1])  # so that what it imports and loads is inherited
            bar.update()
            pool = ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _inherit, (work,))
            files, work = files[1:], _inherited_work
        shares = _shares(files, LARGEST_SHARE if forks else 1, cores)
        with pool:
            for group in batched(shares, SHARES_PER_CORE * cores if pauses else len(files) + 1, strict=False):
                outcomes = []
                try:
                    for share, own in zip(group, pool.map(work, group), strict=True):
                        outcomes += own
                        bar.update(len(share))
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


def _shares[File](files: Sequence[File], largest: int, cores: int) -> Iterator[Sequence[File]]:
    """They shrink towards the end, so that the cores finish together."""
    first = 0
    while first < len(files):
        size = min(largest, (len(files) - first) // (2 * cores) + 1)
        yield files[first : first + size]
        first += size


def _use_one_core() -> None:
    torch.get_num_threads()  # or torch's first use in this thread would undo the next line
    torch.set_num_threads(1)


def _inherit(work: Callable[[Any], Any]) -> None:
    _inherited.append(work)
    _use_one_core()
    hush()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # at once, and with no traceback
    Thread(target=_end_with_parent, daemon=True).start()


def _inherited_work(item: Any) -> Any:
    return _inherited[-1](item)


def _end_with_parent() -> None:
    """Or a killed run's workers would live on, and hold its lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
