from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import reel

from avsr.audio.contrast import local_contrast
from avsr.audio.encoder import SoundEncoder
from avsr.audio.sounds import Sounds
from avsr.corpus import Utterance
from avsr.device import CPU
from avsr.media import Sound
from avsr.recording import Recording
from avsr.spans import Spans
from avsr.training.examples import Aligned
from avsr.vision.encoder import LipEncoder
from avsr.vision.mouths import CLOSE_UP, Mouths


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_biases(network):
    """A new network maps silence to nothing, and so would hide a leak from the padding."""
    for parameter in network.parameters():
        if parameter.ndim == 1:
            parameter.data.normal_()
    return network.eval().requires_grad_(False)


def test_a_sounds_features_do_not_depend_on_its_batch(device):
    ears, sounds = with_biases(SoundEncoder()).to(device), [torch.randn(size) for size in (9000, 1, 20001, 4480)]
    alone = torch.cat([ears(Sounds([sound], device)) for sound in sounds])
    torch.testing.assert_close(ears(Sounds(sounds, device)), alone, atol=1e-2, rtol=1e-3)


def test_a_mouths_features_depend_on_neither_its_batch_nor_its_brightness(device):
    def file(images):
        times = torch.arange(len(images), dtype=torch.float64) / 30
        return Mouths(images, times, torch.ones(len(images))), torch.arange(3 * len(images), dtype=torch.float64) / 100

    eyes = with_biases(LipEncoder()).to(device)
    short, long = (torch.randint(200, (frames, *CLOSE_UP[:2]), dtype=torch.uint8) for frames in (7, 40))
    together = reel([file(long), (None, torch.zeros(5)), file(short + 50)], CLOSE_UP, device)
    torch.testing.assert_close(eyes(together)[125:], eyes(reel([file(short)], CLOSE_UP, device)), atol=1e-2, rtol=1e-3)
    assert together.face.tolist() == [1] * 120 + [0] * 5 + [1] * 21


def test_an_absorbed_map_is_applied_to_the_features():
    ears, sound = with_biases(SoundEncoder()), Sounds([torch.randn(8000)], CPU)
    before, weight, bias = ears.learned(sound), torch.randn(5, 48), torch.randn(5)
    ears.encoder.absorb(weight, bias)
    torch.testing.assert_close(ears.learned(sound), before @ weight.T + bias, atol=1e-3, rtol=1e-4)


def test_means_and_shifts_stay_within_each_file(device):
    spans = Spans(torch.tensor([3, 1, 2]), device)
    values = torch.tensor([[1.0], [2], [6], [50], [10], [20]], device=device)
    weights = torch.tensor([[1.0], [1], [2], [1], [1], [3]], device=device)
    assert spans.nearby_means(values, weights, 1)[:, 0].tolist() == pytest.approx([1.5, 3.75, 14 / 3, 50, 17.5, 17.5])
    assert spans.total(values[:, 0]).tolist() == [9, 50, 30]
    assert spans.total(values, weights[:, 0]).tolist() == [[15], [50], [70]]
    assert spans.nearby_max(values[:, 0], 1).tolist() == [2, 6, 6, 50, 20, 20]
    rows, inside = spans.ahead(torch.tensor([1, 0, -1], device=device))
    assert (rows.tolist(), inside.tolist()) == ([1, 2, 2, 3, 4, 4], [True, True, False, True, False, True])


def test_local_contrast_follows_noise_that_starts_midway():
    loudness = np.repeat([0.1] * 20 + [1.0] * 20, 1600)
    samples = torch.randn(len(loudness)) * torch.from_numpy(loudness)
    contrast = local_contrast(Sounds([torch.randn(3000) * 1e3, samples], CPU))[19:]
    assert (contrast[100], contrast[300]) == pytest.approx((10 * np.log10(0.505 / 0.01), 10 * np.log10(0.505)), abs=1)


def test_a_long_example_is_cut_into_pieces_that_keep_their_times(shelf):
    times = 1 + torch.arange(500, dtype=torch.float64) / 25
    mouths = Mouths(torch.zeros(500, 2, 2), times, (times < 14).float())
    recording = Recording(Utterance("a", Path()), Sound(np.arange(319_900, dtype=np.float32), 1.0), mouths)
    pieces = [piece.load() for piece in Aligned(shelf.store(recording), torch.arange(2000)).pieces()]
    assert torch.cat([states for _, states in pieces]).tolist() == list(range(2000))
    torch.testing.assert_close(torch.cat([piece.times for piece, _ in pieces]), recording.times)
    assert [piece.samples[0] for piece, _ in pieces] == [0, 666 * 160, 1333 * 160]
    assert pieces[1].recording.mouths.times[0] == pytest.approx(7.68) and pieces[2].recording.mouths is None
