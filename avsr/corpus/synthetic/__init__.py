"""The built-in corpus: synthesised digits and a drawn mouth, written as video files with a manifest."""

from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from avsr.corpus.manifest import read_manifest
from avsr.corpus.synthetic.mouth import HEIGHT, VIDEO_RATE, WIDTH, draw_mouth
from avsr.corpus.synthetic.voice import Synthesiser
from avsr.corpus.utterance import Corpus
from avsr.errors import AvsrError
from avsr.files import cache_folder, temporary_twin, write_whole
from avsr.progress import progress
from avsr.settings import CorpusSettings

VERSION = 1  # raise with any change to what is written
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
VOICES = ("m1", "m3", "f2", "f4")


def synthetic_corpus(settings: CorpusSettings, cache: Path | None) -> Corpus:
    """Made on first use, in `corpus.path` or else in the cache."""
    if settings.utterances is None:
        raise AvsrError("The synthetic corpus needs corpus.utterances=. Give the number to make.")
    folder = (settings.path or cache_folder(cache)) / f"synthetic-{VERSION}-{settings.utterances}-{settings.seed}"
    manifest = folder / "utterances.tsv"
    if not manifest.exists():
        _write_corpus(manifest, settings.utterances, np.random.default_rng(settings.seed))
    return replace(read_manifest(manifest), synthetic=True)


def _write_corpus(manifest: Path, count: int, random: np.random.Generator) -> None:
    synthesiser, rows = Synthesiser(), ["path\tspeaker\ttext"]
    for number in progress(range(count), "Synthesising the corpus", unit="clip"):
        speaker = number % len(VOICES)
        text = " ".join(random.choice(DIGITS, random.integers(3, 7)))
        speech = synthesiser.say(text, VOICES[speaker], random)
        name = f"{VOICES[speaker]}/{number:04}.mp4"
        pictures = draw_mouth(speech.phonemes, len(speech.samples) / speech.rate, speaker, random)
        _write_clip(manifest.parent / name, speech.samples, speech.rate, pictures)
        rows.append(f"{name}\t{VOICES[speaker]}\t{text}")
    write_whole(manifest, "\n".join(rows) + "\n")  # last, so that it marks a complete corpus


def _write_clip(path: Path, samples: np.ndarray, rate: int, pictures: np.ndarray) -> None:
    twin = temporary_twin(path)
    with av.open(str(twin), "w", format="mp4") as container:
        video = container.add_stream("mpeg4", VIDEO_RATE, width=WIDTH, height=HEIGHT, bit_rate=200_000)
        audio = container.add_stream("aac", rate, {"aac_coder": "fast"}, layout="mono")
        assert isinstance(video, av.VideoStream) and isinstance(audio, av.AudioStream)
        for picture in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        sound = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        sound.sample_rate, sound.pts = rate, 0
        container.mux([*video.encode(None), *audio.encode(sound), *audio.encode(None)])
    twin.replace(path)
