import hashlib

import numpy as np
import pytest
import torch
from helpers import write_wav
from scipy.signal import savgol_filter
from torchaudio.functional import preemphasis
from torchaudio.transforms import MFCC

from avsr import AvsrError
from avsr.audio.contrast import contrast
from avsr.audio.mfcc import Cepstra
from avsr.audio.noise import Babble
from avsr.audio.sounds import Sounds
from avsr.corpus import Utterance
from avsr.device import CPU


def noise(samples, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, samples).astype(np.float32)


def test_features_depend_neither_on_the_batch_nor_on_loudness(device):
    sounds = [torch.from_numpy(noise(samples, samples)) for samples in (3199, 8000, 1, 4800)]
    cepstra = Cepstra().to(device)
    together = cepstra(Sounds([sound * gain for sound, gain in zip(sounds, (1e-3, 30, 1, 1), strict=True)], device))
    assert together.shape == (20 + 51 + 1 + 31, 30)
    torch.testing.assert_close(
        together, torch.cat([cepstra(Sounds([sound], device)) for sound in sounds]), atol=1e-3, rtol=0
    )


def test_cepstra_equal_torchaudios_of_the_file_alone():
    sound = torch.from_numpy(noise(8159))
    plain = MFCC(
        16000, 10, log_mels=True, melkwargs={"n_mels": 23, "hop_length": 160, "f_min": 20, "pad_mode": "constant"}
    )
    expected = plain(preemphasis(torch.cat([sound, torch.zeros(1)]) * 0.01 / sound.square().mean().sqrt()))[:, :51].T
    found = Cepstra()(Sounds([torch.ones(159), sound, torch.ones(500)], CPU))[1:52, :10]
    torch.testing.assert_close(found, expected - expected.mean(0), atol=1e-3, rtol=0)


def test_derivatives_are_five_frame_slopes():
    static, first, second = Cepstra()(Sounds([torch.from_numpy(noise(8000))], CPU)).chunk(3, dim=1)
    np.testing.assert_allclose(static.mean(0), 0, atol=1e-4)
    np.testing.assert_allclose(first, savgol_filter(static, 5, 1, deriv=1, axis=0, mode="nearest"), atol=1e-4)
    np.testing.assert_allclose(second, savgol_filter(first, 5, 1, deriv=1, axis=0, mode="nearest"), atol=1e-4)


@pytest.mark.parametrize("snr", [26, 9.55, -5])
def test_babble_is_mixed_at_the_snr_from_the_offset_that_the_id_fixes(snr):
    speech, babble = 10 * noise(5000), noise(3000, seed=1)
    added = Babble(babble, "test").add_to(speech, "s1_bbaf2n", snr) - speech
    offset = int(hashlib.sha1(b"s1_bbaf2n").hexdigest()[:8], 16) % 3000
    assert 20 * np.log10(np.linalg.norm(speech) / np.linalg.norm(added)) == pytest.approx(snr, abs=1e-3)
    assert np.corrcoef(added, np.tile(np.roll(babble, -offset), 2)[:5000])[0, 1] == pytest.approx(1)


def test_babble_made_from_speech_follows_its_seed(tmp_path):
    paths = [write_wav(tmp_path / f"{seed}.wav", noise(80000, seed)) for seed in range(3)]
    first, again, other = (
        Babble.from_speech([Utterance(p.stem, p) for p in paths], seed).samples for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert first.var() == pytest.approx(12, rel=0.05)


def test_a_silent_noise_file_is_refused(tmp_path):
    with pytest.raises(AvsrError, match=r"quiet\.wav is silent"):
        Babble.read(write_wav(tmp_path / "quiet.wav", np.zeros(100)))


def test_contrast_tracks_the_snr_and_ignores_padding(device):
    speech = np.concatenate([noise(16000), np.zeros(16000, np.float32)])
    for snr in (0, 10, 20):
        noisy = Babble(noise(32000, seed=1), "white").add_to(speech, "a", snr)
        files = map(torch.from_numpy, (noisy, 0 * noisy, np.pad(noisy, 16000)))
        plain, silent, padded = contrast(Sounds(list(files), device)).tolist()
        assert plain == pytest.approx(10 * np.log10(1 + 10 ** (snr / 10)), abs=1)
        assert (silent, padded) == pytest.approx((0, plain), abs=1e-5)
