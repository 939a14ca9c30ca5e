import numpy as np
import pytest
import torch
from helpers import read_pictures, run, write_video, write_wav
from PIL import Image
from pyds import MassFunction

from avsr import Fusion, Recognizer, trace_lips
from avsr.corpus import Utterance
from avsr.evidence import ConsonantMass, conflict
from avsr.inspection.trace import trace
from avsr.media import read_sound


def test_conflict_is_the_empty_sets_mass_in_dempsters_rule():
    audio, lips = torch.tensor([0.5, 0.3, 0.2]), ConsonantMass()(torch.tensor([1.0, 4, 2]))
    heard, seen = MassFunction(dict(zip("abc", audio.tolist(), strict=True))), MassFunction({"b": 0.5, "abc": 0.5})
    expected = heard.combine_conjunctive(seen, normalization=False)[frozenset()]
    assert conflict(audio, lips.plausibility()).item() == pytest.approx(expected)


def test_another_sentences_video_shows_as_conflict_and_loses_weight(learned, tmp_path):
    recognizer, clip = Recognizer.load(learned.model), learned.clips[0]
    foreign = write_video(tmp_path / "a.mkv", read_pictures(learned.clips[4]), samples=read_sound(clip).samples)
    (recordings,) = recognizer.reader(["auto"]).batches([Utterance("a", clip), Utterance("b", foreign)], "Reading")
    own, other = (trace(recognizer, recording, Fusion()) for recording in recordings)
    assert {stream: found.words for stream, found in own.words.items()} == {
        stream: recognizer.transcribe(clip, mode)[0].words
        for stream, mode in {"audio": "audio", "video": "video", "both": "auto"}.items()
    }
    assert other.conflict.mean() > own.conflict.mean() + 0.1
    assert (other.weights["λv"] / other.weights["λa"]).mean() < (own.weights["λv"] / own.weights["λa"]).mean()


def test_the_film_has_the_contour_on_the_lips_and_captions_that_grow(data, demo, tmp_path):
    clip = data / "grid/s1/bbaf2n.mp4"
    options = (
        f"model={demo.model}",
        f"input={clip}",
        "mouth_only=false",
        "fusion=bayesian",
        "text=$1 $2",
        "video=a (1).mp4",
    )
    output = run("inspect", *options, cwd=tmp_path).stdout
    assert [line.split(":")[0] for line in output.splitlines()] == ["audio", "video", "both"]
    assert Image.open(tmp_path / "bbaf2n.inspection.png").width > 1000
    pictures = np.stack(read_pictures(tmp_path / "a (1).mp4")).astype(int)
    assert len(pictures) == 75 and read_sound(tmp_path / "a (1).mp4").end == pytest.approx(3, abs=0.1)
    (x, y), captions = trace_lips(clip)[30].mean(0).tolist(), (pictures[:, 580:, 90:] > 200).mean((1, 2, 3))
    drawn = abs(pictures[30, :576] - read_pictures(clip)[30].repeat(2, 0).repeat(2, 1)).max(2) > 60
    green = np.argwhere(drawn & (abs(pictures[30, :576] - (0x4D, 0xFF, 0xB8)).max(2) < 45))
    assert green.mean(0) == pytest.approx((2 * y, 2 * x), abs=8) and captions[-1] > captions[0]
    assert "exists already" in run("inspect", *options, cwd=tmp_path, fails=True).stderr


def test_sound_alone_is_drawn_and_a_long_file_needs_a_stretch(demo, tmp_path):
    write_wav(tmp_path / "long.wav", np.pad(read_sound(demo.clips[0]).samples / 2, (40 * 16000, 0)))
    options = f"model={demo.model}", "input=long.wav", "out=a.svg"
    assert "start= and end=" in run("inspect", *options, cwd=tmp_path, fails=True).stderr
    assert run("inspect", *options, "start=39", cwd=tmp_path).stdout == f"audio: {demo.texts[demo.clips[0]]}\n"
    assert "Conflict" not in (drawn := (tmp_path / "a.svg").read_text()) and "Reliability" in drawn
