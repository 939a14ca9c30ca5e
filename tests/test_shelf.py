import multiprocessing
import resource
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from avsr import AvsrError
from avsr.corpus import Utterance
from avsr.media import Sound
from avsr.recording import Recording
from avsr.training.adaptation import Varied
from avsr.training.examples import Aligned
from avsr.training.shelf import Shelf, hoarded
from avsr.vision.mouths import Mouths


def test_a_recording_comes_back_whole_and_unshared(shelf):
    samples = np.random.default_rng(0).normal(size=4000).astype(np.float32)
    mouths = Mouths(torch.arange(24, dtype=torch.uint8).view(6, 2, 2), torch.arange(6).double() / 25, torch.ones(6))
    stored = shelf.store(
        Recording(Utterance("a", Path("a.mp4"), ("bin",)), Sound(samples, 0.5), mouths, bandwidth=4000)
    )
    assert (stored.utterance.words, stored.frames, stored.has_face, stored.bandwidth) == (("bin",), 26, True, 4000)
    stored.load().sound.samples[:] = 0
    back = stored.load()
    assert (back.sound.samples == samples).all() and back.start == 0.5 and back.mouths.images.equal(mouths.images)


def test_a_view_takes_only_its_own_room_and_keeps_its_device(shelf, device):
    whole = torch.arange(1e6, device=device).view(1000, 1000)
    column = shelf.put(whole[:, 7]).load()
    assert column.equal(whole[:, 7]) and column.device == whole.device and shelf.put(None).start < 5000


def test_a_hoard_holds_what_fits_and_shelves_the_rest_for_as_long_as_it_lives(tmp_path, monkeypatch):
    monkeypatch.setattr("avsr.training.shelf.spare_bytes", lambda device: 7 * 10_000)
    things = [torch.full((1000,), float(number)) for number in range(5)]
    hoard = hoarded(iter(things), lambda thing: thing.nbytes, tmp_path, torch.device("cpu"))
    assert [kept.load() is thing for kept, thing in zip(hoard, things, strict=True)] == [True] * 2 + [False] * 3
    assert all(kept.load().equal(thing) for kept, thing in zip(hoard, things, strict=True))
    assert len(list(tmp_path.iterdir())) == 1
    del hoard
    assert not list(tmp_path.iterdir())


def test_forked_processes_read_while_their_parent_writes(shelf):
    things = [shelf.put(np.full(5000, number)) for number in range(200)]

    def read():
        assert all((thing.load() == number).all() for number, thing in enumerate(things))

    readers = [multiprocessing.get_context("fork").Process(target=read) for _ in range(2)]
    for reader in readers:
        reader.start()
    later = [shelf.put(str(number)) for number in range(200)]
    for reader in readers:
        reader.join()
    assert [reader.exitcode for reader in readers] == [0, 0]
    assert [thing.load() for thing in later] == list(map(str, range(200)))


@pytest.mark.parametrize("size", [2000, 10**6])
def test_a_full_disk_is_named(tmp_path, size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with (
        pytest.raises(AvsrError, match=f"in {tmp_path} while it runs: File too large"),
        Shelf.within(tmp_path) as shelf,
    ):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            shelf.put(bytes(size))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_loaders_process_keeps_no_file_open_for_each_example(shelf):
    stored = shelf.store(Recording(Utterance("a", Path()), Sound(np.ones(100, np.float32), 0.0)))
    examples = Varied([Aligned(stored, torch.tensor([number])) for number in range(300)], None, reframe=False)

    def with_open_files(batch):
        return batch, len(list(Path("/dev/fd").iterdir()))

    loader = DataLoader(examples, 4, num_workers=1, collate_fn=with_open_files, multiprocessing_context="fork")
    batches, open_files = zip(*(([int(states) for _, states in batch], count) for batch, count in loader), strict=True)
    assert [state for batch in batches for state in batch] == list(range(300))
    assert max(open_files) < with_open_files(None)[1] + 100
