"""Audio alone, from 16-bit WAV files to words, beside Kaldi."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from avsr import Recognizer
from avsr.audio.noise import Babble
from avsr.corpus import Utterance
from avsr.corpus.kaldi import read_kaldi
from avsr.language.text import split_words
from avsr.report import snr_label
from avsr.scoring import evaluate
from avsr.settings import CLEAN
from benchmarks.commands import run
from benchmarks.data import DATA, TEST_NOISE
from benchmarks.kaldi import JOBS, Kaldi, read_sounds
from benchmarks.speed.setting import ARCTIC, GRID, Row, Setting
from benchmarks.timing import in_turns, timed, total

SNRS = (CLEAN, 26, 18.9, 13.8, 9.55, 5, 0, -5)
GRID_BEAMS, GRID_OPTIONS = (13, 20, 30, 45, 60, 80, 100, 120), "--acoustic-scale=0.1"
LARGE_BEAMS, LARGE_OPTIONS = (13,), "--max-active=7000 --acoustic-scale=0.07"
KEPT = 0.2  # points of WER that a narrower beam may lose


class Duel:
    """beams: Kaldi gets the narrowest that keeps the WER of the widest."""

    def __init__(self, kaldi: Kaldi, model: Path, beams: Sequence[int], options: str) -> None:
        self.kaldi, self.model, self.beams, self.options = kaldi, model, beams, options
        self.recognizer, self.babble = Recognizer.load(model, "cpu"), Babble.read(TEST_NOISE)
        self._peers: dict[str, Callable[[], object]] = {}

    def on(self, work: str, name: str, utterances: Sequence[Utterance], snr: float = CLEAN) -> Row:
        """name: of the folder for the files."""
        sounds = (self.babble.add_to(s, u.id, snr) for u, s in zip(utterances, read_sounds(utterances), strict=True))
        files = self.kaldi.add_set(name, utterances, sounds)

        def peer_wer(beam: int) -> float:
            heard = self.kaldi.decode(name, beam, self.options)
            return evaluate(utterances, [split_words(" ".join(heard.get(u.id, [])), "en") for u in utterances]).wer

        wer = peer_wer(self.beams[-1])
        beam = next((beam for beam in self.beams[:-1] if peer_wer(beam) <= wer + KEPT), self.beams[-1])
        self._peers[name] = partial(self.kaldi.decode, name, beam, self.options)
        works: list[Callable[[], Any]] = [self._peers[name], partial(self.recognizer.transcribe, files, "audio")]
        (peer, _), (own, transcripts) = in_turns(works)
        own_wer = evaluate(utterances, [transcript.words for transcript in transcripts]).wer
        return Row(work, peer, own, f"WER {wer:.1f} and {own_wer:.1f}; beam {beam}")

    def command(self, work: str, names: Sequence[str]) -> Row:
        """The files of earlier duels through the command line, start-up and all."""
        folder = self.kaldi.work / " ".join(["all", *names])
        for name in names:
            shutil.copytree(self.kaldi.work / name, folder / name)
        options = f"model={self.model}", f"input={folder}", f"out={folder}/out", "fusion=audio", "device=cpu"
        works: list[Callable[[], Any]] = [lambda: [self._peers[n]() for n in names], partial(run, "decode", *options)]
        (peer, _), (own, cost) = in_turns(works)
        return Row(f"{work}, whole command", peer, own, f"{cost.gigabytes:.1f} GB")


def grid(setting: Setting) -> Iterator[Row]:
    kaldi, test = setting.peer(GRID).kaldi, GRID.part("test")
    kaldi.build_graph()
    duel = Duel(kaldi, setting.model(GRID), GRID_BEAMS, GRID_OPTIONS)
    rows = [duel.on(f"GRID, {snr_label(snr)}", f"snr{snr:g}", test, snr) for snr in SNRS]
    yield from rows
    yield Row("GRID, all eight", total(row.peer for row in rows if row.peer), total(row.own for row in rows))
    yield duel.command("GRID, all eight", [f"snr{snr:g}" for snr in SNRS])
    yield duel.on(f"GRID, {JOBS} clean files", "few", test[:JOBS])._replace(note="")


def arctic(setting: Setting) -> Iterator[Row]:
    kaldi, test = setting.peer(ARCTIC).kaldi, ARCTIC.part("test")
    duel = Duel(kaldi, setting.model(ARCTIC), LARGE_BEAMS, LARGE_OPTIONS)
    decoder = duel.recognizer.model.decoder
    builds = (timed(build, 1)[0] for build in (kaldi.build_graph, lambda: decoder.compile(decoder.language.grammar)))
    yield Row("ARCTIC, building the graph", next(builds), next(builds), f"{len(decoder.graph.final):,} nodes")
    yield from (duel.on(f"ARCTIC, {snr_label(snr)}", f"snr{snr:g}", test, snr) for snr in (CLEAN, 18.9))
    yield duel.command("ARCTIC, both", [f"snr{snr:g}" for snr in (CLEAN, 18.9)])
    yield duel.on(f"ARCTIC, {JOBS} clean files", "few", test[:JOBS])._replace(note="")
    strangers = sorted(read_kaldi(DATA / "an4", "en").part("test"), key=lambda utterance: utterance.id)[:40]
    yield duel.on("ARCTIC's model on 40 files of AN4", "strangers", strangers)


def start_up(setting: Setting) -> Iterator[Row]:
    call = partial(subprocess.run, check=True, capture_output=True)
    decode = [sys.executable, "decode.py", f"model={setting.model(GRID)}", f"input={GRID.part('test')[0].path}"]
    (no_cache := setting.work / "no cache").touch()  # a file, so no mouth is ever cached
    commands = [sys.executable, "-c", "import torch"], [*decode, f"cache={no_cache}"], [*decode, "fusion=audio"]
    peer, *timings = (timing for timing, _ in in_turns([partial(call, command) for command in commands], 5))
    for work, own in zip(("sound and lips", "sound alone"), timings, strict=True):
        yield Row(f"decode.py on one clip, {work}", peer, own, f"{own.seconds / peer.seconds:.1f} times as long")
