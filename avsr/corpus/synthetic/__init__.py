"""The built-in corpus: synthesised speech and a drawn mouth, written as video files with a manifest."""

import hashlib
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from avsr.corpus.manifest import read_manifest
from avsr.corpus.synthetic.mouth import HEIGHT, VIDEO_RATE, WIDTH, draw_mouth
from avsr.corpus.synthetic.voice import Synthesiser
from avsr.corpus.utterance import Corpus
from avsr.errors import AvsrError
from avsr.files import cache_folder, drafted, read_text, write_whole
from avsr.language.text import split_words
from avsr.progress import progress
from avsr.settings import CorpusSettings, LanguageCode

VERSION = 2  # raise with any change to what is written
DIGITS = {
    "en": "zero one two three four five six seven eight nine",
    "fr": "zéro un deux trois quatre cinq six sept huit neuf",
}
MAX_WORDS = 40
VOICES = ("m1", "m3", "f2", "f4")


def synthetic_corpus(settings: CorpusSettings, cache: Path | None, language: LanguageCode) -> Corpus:
    """Made on first use, in `corpus.path` or else in the cache."""
    if settings.utterances is None:
        raise AvsrError("The synthetic corpus needs corpus.utterances=. Give the number to make.")
    if language == "other":
        raise AvsrError("The synthetic corpus speaks English and French. Choose language=en or language=fr.")
    name, sentences = f"synthetic-{VERSION}-{settings.utterances}-{settings.seed}", None
    if settings.text:
        sentences = _choose_sentences(settings.text, settings.utterances, settings.seed, language)
    if sentences or language != "en":
        name += f"-{language}-{hashlib.sha256(str(sentences).encode()).hexdigest()[:12]}"
    manifest = (settings.path or cache_folder(cache)) / name / "utterances.tsv"
    if not manifest.exists():
        _write_corpus(manifest, sentences or [""] * settings.utterances, language, np.random.default_rng(settings.seed))
    return replace(read_manifest(manifest, language), synthetic=True)


def _choose_sentences(file: Path, count: int, seed: int, language: LanguageCode) -> list[str]:
    """No two have the same words, so none is in two splits. They are spoken as they will be scored."""
    lines, chosen = read_text(file).splitlines(), dict[str, None]()
    for place in np.random.default_rng(seed).permutation(len(lines)):
        if 0 < len(words := split_words(lines[place], language)) <= MAX_WORDS:
            chosen[" ".join(words).replace("' ", "'")] = None
        if len(chosen) == count:
            return list(chosen)
    raise AvsrError(
        f"{file} has {len(chosen)} different lines of 1 to {MAX_WORDS} words. Add lines, or lower corpus.utterances."
    )


def _write_corpus(manifest: Path, sentences: list[str], language: str, random: np.random.Generator) -> None:
    """An empty sentence stands for random digits."""
    synthesiser, rows = Synthesiser(language), ["path\tspeaker\ttext"]
    for number, sentence in enumerate(progress(sentences, "Synthesising the corpus", unit="clip")):
        speaker = number % len(VOICES)
        text = sentence or " ".join(random.choice(DIGITS[language].split(), random.integers(3, 7)))
        speech = synthesiser.say(text, VOICES[speaker], random)
        name = f"{VOICES[speaker]}/{number:04}.mp4"
        pictures = draw_mouth(speech.phonemes, len(speech.samples) / speech.rate, speaker, random)
        _write_clip(manifest.parent / name, speech.samples, speech.rate, pictures)
        rows.append(f"{name}\t{VOICES[speaker]}\t{text}")
    write_whole(manifest, "\n".join(rows) + "\n")  # last, so that it marks a complete corpus


def _write_clip(path: Path, samples: np.ndarray, rate: int, pictures: np.ndarray) -> None:
    with drafted(path) as twin, av.open(str(twin), "w", format="mp4") as container:
        video = container.add_stream("mpeg4", VIDEO_RATE, width=WIDTH, height=HEIGHT, bit_rate=200_000)
        audio = container.add_stream("aac", rate, {"aac_coder": "fast"}, layout="mono")
        assert isinstance(video, av.VideoStream) and isinstance(audio, av.AudioStream)
        for picture in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        sound = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        sound.sample_rate, sound.pts = rate, 0
        container.mux([*video.encode(None), *audio.encode(sound), *audio.encode(None)])
