"""A small model of each released format, trained on the synthetic corpus. These folders must never be remade."""

import json

import pytest
from helpers import ROOT

from avsr import Recognizer
from avsr.model.storage import FORMAT_VERSION


@pytest.mark.parametrize("version", [*range(1, FORMAT_VERSION + 1), "4-geometric"])
def test_a_released_model_still_gives_its_words_in_every_mode(version):
    folder = ROOT / f"tests/released/format-{version}"
    recognizer = Recognizer.load(folder / "model")
    words = {mode: recognizer.transcribe(folder / "clip.mp4", mode)[0].text for mode in recognizer.model.modes}
    assert words == json.loads((folder / "words.json").read_text())
