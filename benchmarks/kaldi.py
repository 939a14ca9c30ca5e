"""The peer: Kaldi's triphone HMM/GMM, on every core wherever Kaldi can split the work."""

import math
import os
import subprocess
import wave
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from avsr.corpus import Utterance
from avsr.files import read_text
from avsr.language.grammar import Grammar
from avsr.language.lexicon import Lexicon
from avsr.media import SAMPLE_RATE, read_sound

JOBS = len(os.sched_getaffinity(0))
PLACES = "BEIS"  # begins, ends, is inside or is the whole of a word


class Kaldi:
    def __init__(self, installation: Path, work: Path, lexicon: Lexicon, grammar: Grammar | Path) -> None:
        """grammar: one with no weights, or an ARPA file."""
        self.work, self.words = work, ["<eps>", *sorted(lexicon), "#0", "<s>", "</s>"]
        path = f"{installation.resolve() / 'bin'}:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "LC_ALL": "C", "OMP_NUM_THREADS": "1"}
        self.environment["OPENBLAS_NUM_THREADS"] = "1"
        self._write_language(lexicon, grammar)

    def add_set(self, name: str, utterances: Sequence[Utterance], sounds: Iterable[np.ndarray]) -> list[Path]:
        """Write WAV files and Kaldi's tables for them. The utterances must be sorted by id."""
        (self.work / name).mkdir()
        paths = [self.work / name / f"{utterance.id}.wav" for utterance in utterances]
        for path, samples in zip(paths, sounds, strict=True):
            with wave.open(str(path), "wb") as file:
                file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
                file.writeframes((samples * 2**13).round().astype("<i2").tobytes())  # with headroom for the noise
        self._write(f"{name}/utt2spk", [f"{u.id} {u.speaker}" for u in utterances])
        speakers = sorted({utterance.speaker for utterance in utterances})
        self._write(f"{name}/spk2utt", [" ".join([s, *(u.id for u in utterances if u.speaker == s)]) for s in speakers])
        number = {word: str(place) for place, word in enumerate(self.words)}
        for job in range(JOBS):
            share = utterances[job::JOBS]
            self._write(f"{name}/wav{job}.scp", [f"{u.id} {name}/{u.id}.wav" for u in share])
            self._write(f"{name}/text{job}", [" ".join([u.id, *(number.get(w, "0") for w in u.words)]) for u in share])
        return paths

    def add_training_set(self, utterances: Sequence[Utterance]) -> list[Path]:
        sounds = read_sounds(utterances)
        self.add_set("trimmed", utterances, map(_trim, sounds))
        return self.add_set("train", utterances, sounds)

    def train(self, leaves: int, gaussians: int) -> int:
        """WAV files to a model. Counts its Gaussians."""
        self._features("trimmed")
        self._features("train")
        self._run("gmm-init-mono --shared-phones=sets.int --train-feats=ark:trimmed/feats0.ark topo 39 model tree")
        self._compile_transcripts("trimmed")
        self._each_job("align-equal-compiled ark:graphsJOB ark:trimmed/featsJOB.ark ark:aliJOB")
        self._reestimate("trimmed", 10, 1, (0, 400))
        self._align("train")
        self._reestimate("train", 10, 2, (400, 1000))
        self._each_job("acc-tree-stats --ci-phones=1 model ark:train/featsJOB.ark ark:aliJOB statsJOB")
        self._run(
            "sum-tree-stats stats stats?*; cluster-phones stats sets.int questions.int;"
            "cat places.int >> questions.int; compile-questions topo questions.int questions;"
            f"build-tree --max-leaves={leaves} stats roots.int questions topo tree;"
            "mv model mono; gmm-init-model tree stats topo model"
        )
        self._each_job("convert-ali mono model tree ark:aliJOB ark:convertedJOB; mv convertedJOB aliJOB")
        self._compile_transcripts("train")
        self._reestimate("train", 20, 5, (leaves, gaussians))
        return int(self._run("gmm-info model").split()[-1])

    def build_graph(self) -> None:
        options = "--self-loop-scale=0.1 --read-disambig-syms=disambig.int"
        self._run(f"compile-graph {options} tree model Ld.fst G.fst HCLG.fst")

    def decode(self, name: str, beam: int, options: str) -> dict[str, list[str]]:
        """WAV files to words."""
        self._features(name)
        search = f"gmm-decode-faster --beam={beam} {options} model HCLG.fst"
        lines = "".join(self._each_job(f"{search} ark:{name}/featsJOB.ark ark,t:-")).splitlines()
        return {key: [self.words[int(word)] for word in words] for key, *words in map(str.split, lines)}

    def _write_language(self, lexicon: Lexicon, grammar: Grammar | Path) -> None:
        entries = [(word, _with_places(way)) for word, ways in lexicon.items() for way in ways]
        bases = sorted({phone[:-2] for _, way in entries for phone in way})
        phones = ["SIL", *(f"{base}_{place}" for base in bases for place in PLACES)]
        markers = [f"#{n}" for n in range(max(Counter(way for _, way in entries).values()) + 2)]
        self._write("phones.txt", [f"{phone} {n}" for n, phone in enumerate(["<eps>", *phones, *markers])])
        self._write("words.txt", [f"{word} {n}" for n, word in enumerate(self.words)])
        self._write("disambig.int", [str(len(phones) + 1 + n) for n in range(len(markers))])
        numbers = np.arange(2, len(phones) + 1).reshape(len(bases), len(PLACES))
        sets = ["1", *(" ".join(map(str, row)) for row in numbers)]
        self._write("sets.int", sets)
        self._write("roots.int", [f"shared split {members}" for members in sets])
        self._write("places.int", ["1", *(" ".join(map(str, column)) for column in numbers.T)])
        states = [
            f"<State> {s} <PdfClass> {s} <Transition> {s} 0.75 <Transition> {s + 1} 0.25 </State>" for s in range(3)
        ]
        ending = "<State> 3 </State> </TopologyEntry> </Topology>"
        self._write("topo", ["<Topology> <TopologyEntry> <ForPhones>", *sets, "</ForPhones>", *states, ending])

        for name, arcs in (("L", _lexicon_arcs(entries, None)), ("Ld", _lexicon_arcs(entries, markers[-1]))):
            self._write(f"{name}.txt", arcs)
            compile_it = f"fstcompile --isymbols=phones.txt --osymbols=words.txt {name}.txt"
            self._run(f"{compile_it} | fstarcsort --sort_type=olabel > {name}.fst")
        if isinstance(grammar, Path):
            (self.work / "lm.arpa").write_text(read_text(grammar))
            self._run("arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt lm.arpa G.fst")
            return
        steps = [(source, target, grammar.words[word]) for source, target, _, word in zip(*grammar.steps, strict=True)]
        self._write("G.txt", [*(f"{s} {t} {word} {word}" for s, t, word in steps), str(grammar.final.argmax())])
        self._run("fstcompile --isymbols=words.txt --osymbols=words.txt G.txt | fstarcsort > G.fst")

    def _features(self, name: str) -> None:
        stem = f"{name}/mfccJOB"
        self._each_job(f"compute-mfcc-feats --use-energy=false scp:{name}/wavJOB.scp ark,scp:{stem}.ark,{stem}.scp")
        self._run(f"sort {name}/mfcc*.scp | compute-cmvn-stats --spk2utt=ark:{name}/spk2utt scp:- ark:{name}/cmvn.ark")
        centre = f"apply-cmvn --utt2spk=ark:{name}/utt2spk ark:{name}/cmvn.ark ark:{stem}.ark ark:-"
        self._each_job(f"{centre} | add-deltas ark:- ark:{name}/featsJOB.ark")

    def _compile_transcripts(self, name: str) -> None:
        program = "compile-train-graphs --read-disambig-syms=disambig.int"
        self._each_job(f"{program} tree model L.fst ark:{name}/textJOB ark:graphsJOB")

    def _align(self, name: str) -> None:
        options = "--transition-scale=1.0 --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=80"
        self._each_job(f"gmm-align-compiled {options} model ark:graphsJOB ark:{name}/featsJOB.ark ark:aliJOB")

    def _reestimate(self, name: str, passes: int, realign_every: int, gaussians: tuple[int, int]) -> None:
        for done in range(passes):
            if done and done % realign_every == 0:
                self._align(name)
            self._each_job(f"gmm-acc-stats-ali model ark:{name}/featsJOB.ark ark:aliJOB accJOB")
            target = int(np.interp(done, (0, 0.7 * passes), gaussians))
            self._run(f"gmm-sum-accs acc acc?*; gmm-est --power=0.25 --mix-up={target} model acc model")

    def _write(self, name: str, lines: Iterable[str]) -> None:
        (self.work / name).write_text("".join(f"{line}\n" for line in lines))

    def _each_job(self, command: str) -> list[str]:
        with ThreadPoolExecutor(JOBS) as pool:
            return list(pool.map(self._run, [command.replace("JOB", str(job)) for job in range(JOBS)]))

    def _run(self, command: str) -> str:
        shell = ["bash", "-e", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, cwd=self.work, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command}\n{done.stderr[-2000:]}")
        return done.stdout


def read_sounds(utterances: Sequence[Utterance]) -> list[np.ndarray]:
    return [sound.samples for utterance in utterances if (sound := read_sound(utterance.path))]


def _trim(samples: np.ndarray) -> np.ndarray:
    """Keep a tenth of a second on each side of the speech, or Kaldi's flat start learns silence as phonemes."""
    hop = SAMPLE_RATE // 100
    power = np.square(samples[: len(samples) // hop * hop]).reshape(-1, hop).mean(1)
    loud = np.flatnonzero(power > power.max() / 100)
    return samples[max(loud[0] - 10, 0) * hop : (loud[-1] + 10) * hop]


def _with_places(phonemes: tuple[str, ...]) -> tuple[str, ...]:
    places = "S" if len(phonemes) == 1 else "B" + "I" * (len(phonemes) - 2) + "E"
    return tuple(f"{phoneme}_{place}" for phoneme, place in zip(phonemes, places, strict=True))


def _lexicon_arcs(entries: Sequence[tuple[str, tuple[str, ...]]], silence_marker: str | None) -> list[str]:
    """State 1 is between words and state 2 before a pause. With a marker, homophones get theirs too."""
    half, next_state = math.log(2), 4
    arcs = [f"0 1 <eps> <eps> {half}", f"0 2 <eps> <eps> {half}"]
    arcs += ["2 3 SIL <eps>", f"3 1 {silence_marker} <eps>", "1 1 #0 #0"] if silence_marker else ["2 1 SIL <eps>"]
    sharing, seen = Counter(way for _, way in entries), Counter[tuple[str, ...]]()
    for word, way in entries:
        seen[way] += 1
        labels = [*way, f"#{seen[way]}"] if silence_marker and sharing[way] > 1 else way
        source, output = 1, word
        for label in labels[:-1]:
            arcs.append(f"{source} {next_state} {label} {output}")
            source, next_state, output = next_state, next_state + 1, "<eps>"
        arcs += [f"{source} {target} {labels[-1]} {output} {half}" for target in (1, 2)]
    return [*arcs, "1"]
