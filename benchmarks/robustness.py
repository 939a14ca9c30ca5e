"""Whether users' own files give the words of the clean clips: every form, any order, an hour at once, and 8 kHz."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from avsr import Recognizer
from avsr.audio.noise import Babble
from avsr.corpus import Utterance
from avsr.corpus.grid import read_grid
from avsr.progress import progress
from avsr.report import Result, table
from benchmarks.clips import Clip
from benchmarks.commands import decoded, listed, run, trained
from benchmarks.data import DATA, NOISES, TEST_NOISE
from benchmarks.forms import Form, forms, in_babble

SNR = 0
CLEAN, NARROW = "the clean clip", "8 kHz sound"
ALLOWED = {"15 frames a second": 4.0, NARROW: None}  # points of WER; 1.5 for the rest
HOUR_CLIPS = 1200
Row = tuple[list[str], bool]  # cells, and whether they are within the limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/robustness"), help="its files are used again")
    parser.add_argument("--model", type=Path, help="the default system, trained on GRID; left out, one is trained")
    arguments = parser.parse_args()
    out, model, corpus = arguments.out, arguments.model, read_grid(DATA / "grid")
    test = corpus.part("test")
    write_files(corpus.utterances, out)
    if not model:
        trained(out / "grid", "corpus=grid", f"corpus.path={DATA}/grid", *NOISES)
        model = out / "grid/model"
    parts = [
        (["form", "WER", "against the clean clip", "allowed"], compare_forms(model, out)),
        (["decoded", "files with other words"], compare_orders(model, test, out)),
        (["joined", "noise", "WER", "the clips' WER", "whole command"], compare_lengths(model, out)),
        (["a model of 8 kHz sound, decoding", "WER"], train_narrow(out)),
    ]
    for headings, rows in parts:
        print(table(headings, [[cells[0] + " (MISSED)" * (not met), *cells[1:]] for cells, met in rows]), end="\n\n")
    sys.exit(not all(met for _, rows in parts for _, met in rows))


def compare_forms(model: Path, out: Path) -> list[Row]:
    wer = {name: _decoded(model, _folder(out, name) / "list.tsv").wer for name in _forms()}
    rows = []
    for name, rate in wer.items():
        allowed, worse = ALLOWED.get(name, 1.5), rate - wer[CLEAN]
        rows.append(([name, f"{rate:.1f}", f"{worse:+.1f}", str(allowed or "")], not allowed or worse <= allowed))
    return rows


def compare_orders(model: Path, test: Sequence[Utterance], out: Path) -> list[Row]:
    """The batches mix long and short files, and those with video and without."""
    kinds = (CLEAN, ".mkv"), ("a title card", ".mkv"), ("sound in a file of its own", ".wav")
    files = [_folder(out, name) / f"{utterance.id}{suffix}" for utterance in test for name, suffix in kinds]
    recognizer = Recognizer.load(model)
    together = recognizer.transcribe(files)
    ways = {
        "each alone": [recognizer.transcribe(file)[0] for file in progress(files, "Alone", unit="file")],
        "in reverse order": recognizer.transcribe(files[::-1])[::-1],
    }
    changed = {
        way: sum(a.words != b.words for a, b in zip(found, together, strict=True)) for way, found in ways.items()
    }
    return [([way, f"{count} of {len(files)}"], not count) for way, count in changed.items()]


def compare_lengths(model: Path, out: Path) -> list[Row]:
    """With a cold cache."""
    rows = []
    for noise, options in (("none", []), (f"{SNR} dB", [f"noise.file={TEST_NOISE}", f"noise.snr={SNR}"])):
        clips = decoded(out / "decoded", f"model={model}", "corpus=grid", f"corpus.path={DATA}/grid", *options).wer
        for name in ("10 minutes", "an hour"):
            corpus = "corpus=manifest", f"corpus.path={out}/joined/{name}.tsv"
            with tempfile.TemporaryDirectory() as cold:
                cost = run("decode", f"model={model}", *corpus, *options, f"cache={cold}", f"out={out}/decoded")
            wer = Result.model_validate_json((out / "decoded/results.json").read_text()).wer
            rows.append(([name, noise, f"{wer:.1f}", f"{clips:.1f}", str(cost)], wer <= clips + 1))
    return rows


def train_narrow(out: Path) -> list[Row]:
    corpus = "corpus=manifest", f"corpus.path={out}/narrow/list.tsv"
    trained(out / "narrow/run", *corpus, "audio.features=mfcc", "audio.augment=false", "noise.snrs=[clean]")
    tests = {"8 kHz sound": corpus, "16 kHz sound": ("corpus=grid", f"corpus.path={DATA}/grid")}
    rates = {name: decoded(out / "decoded", f"model={out}/narrow/run/model", *test).wer for name, test in tests.items()}
    return [([name, f"{rate:.1f}"], rate <= rates["8 kHz sound"] + 1.5) for name, rate in rates.items()]


def write_files(utterances: Sequence[Utterance], out: Path) -> None:
    """Each list is written last, and marks its files as whole."""
    test = [utterance for utterance in utterances if utterance.split == "test"]
    names = [name for name in _forms() if not (_folder(out, name) / "list.tsv").exists()]
    with ProcessPoolExecutor() as pool:
        lengths = {"an hour": test * (HOUR_CLIPS // len(test)), "10 minutes": test}
        joining = [pool.submit(_write_joined, clips, out / "joined" / name) for name, clips in lengths.items()]
        written = pool.map(partial(_write_forms, names=names, out=out), test if names else [])
        for name, rows in zip(names, zip(*progress(written, "Writing", total=len(test)), strict=True), strict=True):
            listed(_folder(out, name) / "list.tsv", rows)
        if not (narrow := out / "narrow/list.tsv").exists():
            listed(narrow, pool.map(partial(_write_narrow, folder=narrow.parent), utterances))
        for job in joining:
            job.result()


@cache
def _forms() -> dict[str, Form]:
    strangers = [Clip.read(path) for path in sorted((DATA / "grid/other_speakers").glob("*.mpg"))]
    return {CLEAN: replace, **forms(strangers), NARROW: partial(replace, sample_rate=8000)}


def _write_forms(utterance: Utterance, names: Sequence[str], out: Path) -> list[Utterance]:
    clip = in_babble(Clip.read(utterance.path), Babble.read(TEST_NOISE), utterance.id, SNR)
    files = (_forms()[name](clip).write(_folder(out, name) / utterance.id) for name in names)
    return [replace(utterance, path=path, audio=audio) for path, audio in files]


def _write_narrow(utterance: Utterance, folder: Path) -> Utterance:
    clip = Clip.read(utterance.path)
    sound = replace(clip, times=clip.times[:0], samples=clip.samples / 2, suffix=".wav", sample_rate=8000)
    return replace(utterance, path=sound.write(folder / utterance.id)[0])


def _write_joined(clips: Sequence[Utterance], stem: Path) -> None:
    if not stem.with_suffix(".tsv").exists():
        whole = replace(Clip.joined([clip.path for clip in clips]), suffix=".mp4", audio_codec="aac")
        words = tuple(word for clip in clips for word in clip.words)
        listed(stem.with_suffix(".tsv"), [Utterance(stem.name, whole.write(stem)[0], words, split="test")])


def _folder(out: Path, form: str) -> Path:
    return out / "forms" / form


def _decoded(model: Path, manifest: Path) -> Result:
    return decoded(manifest.parent / "decoded", f"model={model}", "corpus=manifest", f"corpus.path={manifest}")


if __name__ == "__main__":
    main()
