"""Audio-only decoding of GRID's test split in eight conditions, WAV files to words, beside Kaldi."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from avsr import Recognizer
from avsr.audio.noise import Babble
from avsr.corpus.grid import read_grid
from avsr.language.lexicon import read_lexicon
from avsr.media import SAMPLE_RATE
from avsr.progress import progress
from avsr.report import snr_label, table
from avsr.scoring import evaluate
from avsr.settings import CLEAN
from benchmarks.kaldi import JOBS, Kaldi, read_sounds
from benchmarks.timing import REPEATS, speeds, timed

SNRS = (CLEAN, 26, 18.9, 13.8, 9.55, 5, 0, -5)
BEAM, CLEAN_BEAM = 120, 30  # in babble, a narrower beam makes Kaldi lose the end of the sentence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="trained on the same GRID split")
    parser.add_argument("kaldi", type=Path, help="the folder that holds Kaldi's bin/")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        compare(arguments.model, arguments.kaldi, Path(os.environ["AVSR_DATA"]), Path(work))


def compare(model: Path, installation: Path, data: Path, work: Path) -> None:
    corpus = read_grid(data / "grid")
    assert corpus.grammar
    train, test = (sorted(corpus.part(split), key=lambda utterance: utterance.id) for split in ("train", "test"))
    kaldi = Kaldi(installation, work, read_lexicon(data / "grid/lexicon.dict"), corpus.grammar)
    kaldi_gaussians = kaldi.train(train, leaves=400, gaussians=3000)
    kaldi.build_graph()
    recognizer = Recognizer.load(model, device="cpu")
    if recognizer.model.audio.gaussians < kaldi_gaussians:
        sys.exit(f"The model has fewer Gaussians than Kaldi's {kaldi_gaussians}. Raise hmm.components.")

    babble, sounds = Babble.read(data / "noise/babble_test.flac"), read_sounds(test)
    rows, totals = [], np.zeros(2)
    for snr in progress(SNRS, "Timing"):
        name = f"conditions{snr:g}"
        files = kaldi.add_set(name, test, (babble.add_to(s, u.id, snr) for u, s in zip(test, sounds, strict=True)))
        peer_seconds, heard = timed(partial(kaldi.decode, name, CLEAN_BEAM if snr == CLEAN else BEAM))
        seconds, transcripts = timed(partial(recognizer.transcribe, files, "audio"))
        peer_wer = evaluate(test, [heard.get(utterance.id, []) for utterance in test]).wer
        wer = evaluate(test, [transcript.words for transcript in transcripts]).wer
        totals += peer_seconds, seconds
        rows.append([snr_label(snr), f"{peer_wer:.1f}", f"{wer:.1f}", *speeds(peer_seconds, seconds)])
    rows.append(["all eight", "", "", *speeds(*totals)])

    few = kaldi.add_set("few", test[:JOBS], sounds[:JOBS])
    peer_seconds, _ = timed(partial(kaldi.decode, "few", CLEAN_BEAM))
    seconds, _ = timed(partial(recognizer.transcribe, few, "audio"))
    rows.append([f"{JOBS} clean files", "", "", *speeds(peer_seconds, seconds)])

    everything = work / "everything"
    everything.mkdir()
    for folder in list(work.glob("conditions*")):
        folder.rename(everything / folder.name)
    decode = [sys.executable, "decode.py", f"model={model}", "fusion=audio", "device=cpu"]
    processes = {
        'python -c "import torch"': [sys.executable, "-c", "import torch"],
        "decode.py, one file (start-up)": [*decode, f"input={few[0]}"],
        "decode.py, all eight conditions": [*decode, f"input={everything}"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    wholes = [[name, f"{timed(partial(run, command))[0]:.2f}"] for name, command in processes.items()]

    print(f"{len(test)} files, {sum(map(len, sounds)) / SAMPLE_RATE:.0f} s a set, {JOBS} cores, medians of {REPEATS}.")
    print(f"Gaussians: Kaldi {kaldi_gaussians}, avsr {recognizer.model.audio.gaussians}.\n")
    print(table(["condition", "Kaldi WER", "avsr WER", "Kaldi s", "avsr s", "speed-up"], rows), end="\n\n")
    print(table(["whole process", "s"], wholes))


if __name__ == "__main__":
    main()
