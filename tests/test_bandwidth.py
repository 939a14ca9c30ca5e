import pytest
from helpers import run, write_wav
from scipy.signal import resample_poly

from avsr import Recognizer
from avsr.audio.bandwidth import bandwidth
from avsr.media import read_sound


def saved_at(rates, samples, path):
    """Through each rate in turn."""
    for old, new in zip((16000, *rates), rates, strict=False):
        samples = resample_poly(samples, new, old)
    return write_wav(path, samples / 2, rates[-1])


@pytest.mark.parametrize(("rates", "hertz"), [([16000], 8000), ([8000], 4000), ([8000, 44100], 4000), ([11025], 5500)])
def test_bandwidth_goes_by_the_sound_and_not_by_its_sample_rate(rates, hertz, data, tmp_path):
    for clip in sorted((data / "grid/s1").iterdir())[:5]:
        assert bandwidth(read_sound(saved_at(rates, read_sound(clip).samples, tmp_path / "a.wav")).samples) == hertz


def test_8_khz_trains_and_decodes_and_another_bandwidth_is_named(demo, tmp_path):
    sounds, texts = [read_sound(clip).samples for clip in demo.clips], list(demo.texts.values())
    paths = [saved_at([8000], samples, tmp_path / f"{number}.wav") for number, samples in enumerate(sounds)]
    rows = [f"{path.name}\t{text}" for path, text in zip(paths[5:], texts[5:], strict=True)]
    (tmp_path / "m.tsv").write_text("\n".join(["path\ttext", *rows]))
    options = "corpus=manifest", "corpus.path=m.tsv", "experiment=tbm_paper", "noise.snrs=[clean]"
    run("train", *options, "out=run", cwd=tmp_path)
    narrow = Recognizer.load(tmp_path / "run/model")
    assert [t.text for t in narrow.transcribe(paths[:5] + demo.clips[:5])] == texts[:5] * 2

    notes = run("decode", "model=run/model", f"input={demo.clips[0]}", cwd=tmp_path).stderr
    assert "bandwidth of 8 kHz and the model 4 kHz, so it was narrowed" in notes
    notes = run("decode", f"model={demo.model}", "input=0.wav", cwd=tmp_path).stderr
    assert "bandwidth of 4 kHz and the model 8 kHz, so expect more errors: 0.wav" in notes
