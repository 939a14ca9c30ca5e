"""Building ARCTIC's 20,000-word graph and decoding its test split, WAV files to words, beside Kaldi."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from avsr import Recognizer
from avsr.audio.noise import Babble
from avsr.corpus.manifest import read_manifest
from avsr.language.lexicon import Lexicon
from avsr.media import SAMPLE_RATE
from avsr.report import snr_label, table
from avsr.scoring import evaluate
from avsr.settings import CLEAN
from benchmarks.commands import run
from benchmarks.data import DATA, ENGLISH_BIGRAM, ENGLISH_LEXICON, TEST_NOISE
from benchmarks.kaldi import JOBS, Kaldi, read_sounds
from benchmarks.timing import REPEATS, speeds, timed

BEAM, OPTIONS = 13, "--max-active=7000 --acoustic-scale=0.07"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="trained on ARCTIC with the same lexicon and bigram")
    parser.add_argument("kaldi", type=Path, help="the folder that holds Kaldi's bin/")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        compare(arguments.model, arguments.kaldi, Path(work))


def compare(model: Path, installation: Path, work: Path) -> None:
    corpus, lexicon = read_manifest(DATA / "arctic/utterances.tsv"), _as_written(ENGLISH_LEXICON)
    train, test = (sorted(corpus.part(split), key=lambda utterance: utterance.id) for split in ("train", "test"))
    kaldi = Kaldi(installation, work, lexicon, ENGLISH_BIGRAM)
    gaussians = kaldi.train([u for u in train if lexicon.keys() >= set(u.words)], leaves=1500, gaussians=12000)
    recognizer = Recognizer.load(model, device="cpu")
    decoder = recognizer.model.decoder
    builds = timed(kaldi.build_graph, 1)[0], timed(partial(decoder.compile, decoder.language.grammar), 1)[0]
    rows = [["building the graph", "", "", *speeds(*builds)]]

    babble, sounds, wholes = Babble.read(TEST_NOISE), read_sounds(test), []
    for label, snr, count in [
        *((snr_label(s), s, len(test)) for s in (CLEAN, 18.9)),
        (f"{JOBS} clean files", CLEAN, JOBS),
    ]:
        name, part = f"set{len(rows)}", test[:count]
        files = kaldi.add_set(name, part, (babble.add_to(s, u.id, snr) for u, s in zip(part, sounds, strict=False)))
        peer_seconds, heard = timed(partial(kaldi.decode, name, BEAM, OPTIONS))
        seconds, transcripts = timed(partial(recognizer.transcribe, files))
        peer = [decoder.language.split(" ".join(heard.get(utterance.id, []))) for utterance in part]
        rates = [
            f"{evaluate(part, words).wer:.1f}" * (count > JOBS) for words in (peer, [t.words for t in transcripts])
        ]
        rows.append([label, *rates, *speeds(peer_seconds, seconds)])
        whole, cost = timed(
            partial(run, "decode", f"model={model}", f"input={work / name}", f"out={work}/out", "device=cpu")
        )
        wholes.append([label, *speeds(peer_seconds, whole), f"{cost.gigabytes:.1f}"])

    files, texts = sorted((work / "set1").glob("*.wav")), [" ".join(utterance.words) for utterance in test]
    for label, job in {
        "clean, with 10-best lists": partial(recognizer.transcribe, files, nbest=10),
        "clean, forced alignment": partial(recognizer.align, files, texts),
    }.items():
        rows.append([label, "", "", "", f"{timed(job, 1)[0]:.3f}", ""])

    print(f"{len(test)} files, {sum(map(len, sounds)) / SAMPLE_RATE:.0f} s a set, {JOBS} cores, medians of {REPEATS}.")
    print(f"Gaussians: Kaldi {gaussians}, avsr {recognizer.model.audio.gaussians}.\n")
    print(table(["work", "Kaldi WER", "avsr WER", "Kaldi s", "avsr s", "speed-up"], rows), end="\n\n")
    print(table(["the whole of decode.py", "Kaldi s", "avsr s", "speed-up", "avsr GB"], wholes))


def _as_written(file: Path) -> Lexicon:
    """With the bigram's own spellings, such as `kids'`."""
    lexicon: Lexicon = {}
    for word, *phonemes in map(str.split, file.read_text().splitlines()):
        lexicon.setdefault(word.partition("(")[0], []).append(tuple(phonemes))
    return lexicon


if __name__ == "__main__":
    main()
