"""Files in, words out."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, product
from os import PathLike
from pathlib import Path
from typing import Self

import torch

from avsr.audio.noise import Noise
from avsr.corpus import Utterance
from avsr.device import choose_device, spare_bytes
from avsr.errors import AvsrError, some_of
from avsr.language.lexicon import read_lexicon
from avsr.model.decoder import Decoder
from avsr.model.modes import MODES, Tuning
from avsr.model.scores import Scores
from avsr.model.storage import Card, load_model
from avsr.model.system import Model
from avsr.model.vocabulary import revised_decoder
from avsr.model.words import FoundWords
from avsr.parallel import forks_for, on_all_cores, one_ahead
from avsr.pauses import spoken_pieces
from avsr.planner import Planner, searches
from avsr.reader import BATCH_FRAMES, Reader
from avsr.recording import Recording
from avsr.settings import Beam, Fusion, Mode, NGramSettings
from avsr.transcript import Transcript, joined

GPU_BATCH_FRAMES = 400_000
FRAME_BYTES, STATE_BYTES = 16_000, 48  # at the peak: for a frame, and for each of its tied states
File = str | PathLike[str]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recognizer:
    model: Model
    card: Card
    tuning: Tuning
    cache: Path | None = None

    @classmethod
    def load(
        cls,
        path: File,
        device: str | torch.device = "auto",
        cache: File | None = None,
        *,
        lexicon: File | None = None,
        lm: File | None = None,
        grammar: bool = True,
        ngram: NGramSettings | None = None,
        beam: Beam | None = None,
    ) -> Self:
        """Open a model's folder, perhaps with another `lexicon` or language model.

        With no `grammar`, any word may follow any other.
        Mouths and new graphs are cached in `cache`, or else in the user's cache folder.
        """
        model, card, tuning = load_model(Path(path))
        folder, *sources = (Path(file) if file else None for file in (cache, lexicon, lm))
        if lexicon or lm:
            model.decoder = revised_decoder(model.decoder, sources[0], sources[1], ngram or NGramSettings(), folder)
        model.decoder.beam = beam or Beam()
        recognizer = cls(model.to(choose_device(str(device))), card, tuning, folder)
        return recognizer if grammar else recognizer.without_grammar()

    def without_grammar(self) -> Self:
        own, free = self.model.decoder, self.model.decoder.without_grammar()
        free.balances = not self.tuning.no_grammar and (own.balances or not own.language.grammar.weighted)
        return replace(self, model=self.model.with_parts(decoder=free), tuning=self.tuning.no_grammar or self.tuning)

    def tuned_grammars(self) -> dict[bool, Self]:
        """Itself, by whether the grammar is used: in each way that it has weights for."""
        return {True: self, False: self.without_grammar()} if self.tuning.no_grammar else {True: self}

    def transcribe(
        self,
        files: File | Iterable[File],
        fusion: Fusion | Mode = "auto",
        *,
        nbest: int = 0,
        mouth_only: bool | None = None,
        keep_going: bool = False,
    ) -> list[Transcript]:
        """One transcript for each file, in order.

        nbest: how many sentences to list in each.
        mouth_only: whether the picture is just the mouth. Left out, it is as in training.
        keep_going: for a file that cannot be decoded, return a transcript with an `error` instead of raising it.
        """
        fusion = _as_fusion(fusion)
        score = partial(self.score, modes=self.modes_for(fusion), mouth_only=mouth_only)
        batches = self.apply(score, partial(self.decode, fusion=fusion, nbest=nbest), _as_utterances(files))
        return _checked(joined(chain.from_iterable(batches), nbest), keep_going)

    def align(
        self,
        files: File | Iterable[File],
        texts: str | Iterable[str],
        fusion: Fusion | Mode = "auto",
        *,
        mouth_only: bool | None = None,
        keep_going: bool = False,
    ) -> list[Transcript]:
        """For each file, the times of its text's words and phonemes. The options are as for `transcribe`."""
        split, spoken = self.model.decoder.language.split, [texts] if isinstance(texts, str) else texts
        utterances = [replace(u, words=split(text)) for u, text in zip(_as_utterances(files), spoken, strict=True)]
        return _checked(self.align_utterances(utterances, _as_fusion(fusion), mouth_only), keep_going)

    def align_utterances(
        self, utterances: Sequence[Utterance], fusion: Fusion, mouth_only: bool | None, lexicon: Path | None = None
    ) -> Iterator[Transcript]:
        decoder, waiting = self.model.decoder, iter(utterances)
        given = read_lexicon(lexicon, decoder.language.code) if lexicon else {}
        spoken = {word for utterance in utterances for word in utterance.words}
        language = decoder.language.knowing(spoken, given)
        if guessed := sorted(spoken.intersection(language.guessed, language.lexicon)):
            log.warning("Pronounced from their spelling: %s.", some_of(guessed, limit=100))
        aligner = Decoder(language, decoder.tree, decoder.transitions)
        modes = self.modes_for(fusion)
        for recordings in self.reader(modes, mouth_only).batches(utterances, "Aligning"):
            scores = self.model.score(recordings, modes)
            batch = list(islice(waiting, len(scores.recordings)))
            plans = self._plans(scores, fusion)
            for place, utterance in enumerate(batch):
                if unsaid := [word for word in utterance.words if word not in language.lexicon]:
                    lacks, remedy = (
                        ("words", "Check the text") if language.whole_words else ("phonemes", "Give a lexicon=")
                    )
                    problem = f"The model has no {lacks} for {some_of(unsaid)} in {utterance.path}. {remedy}."
                    plans[place] = Transcript(utterance.id, error=problem)
                elif utterance.words and next(spoken_pieces([recordings[place]])).speechless:
                    problem = f"{utterance.path} has only silence or steady noise to align. Check the recording."
                    plans[place] = Transcript(utterance.id, error=problem)
            for (mode, _, places), _, (point,) in searches(scores.recordings, [plans]):
                terms = self.model.terms(scores.select(places), mode)
                found = aligner.align(terms, point, [batch[place].words for place in places])
                starts = [scores.recordings[place].start for place in places]
                for place, phonemes in zip(places, found.phonemes(starts, language.phonemes), strict=True):
                    plans[place] = replace(plans[place], phonemes=phonemes)
                _fill(
                    list(product([plans], places)), found, scores, self.tuning.calibrations.get(mode), "its transcript"
                )
            yield from plans

    def modes_for(self, fusion: Fusion) -> list[Mode]:
        """The modes that decoding with `fusion` may come to use."""
        fusion = self._resolve(fusion)
        if fusion.mode is None:
            best = {condition.best for condition in self.tuning.conditions}
            return [mode for mode in self.model.modes if mode in best or mode == "video"]
        if fusion.mode not in self.model.modes and self.model.lips:
            raise AvsrError(f"This model has no {fusion.mode} mode. Choose from auto, {some_of(self.model.modes)}.")
        if fusion.mode not in self.model.modes:
            raise AvsrError(f"This model was trained without video, so it has no {fusion.mode} mode. Use fusion=audio.")
        return [fusion.mode]

    def reader(self, modes: Sequence[Mode], mouth_only: bool | None = None) -> Reader:
        """For what these modes need of a file."""
        framing, card = self.model.framing(modes), self.card
        mouth_only = card.mouth_only if mouth_only is None else mouth_only
        framing = framing and framing._replace(fields=card.fields)
        return Reader(framing, mouth_only, self.cache, card.bandwidth, self.batch_frames)

    @property
    def batch_frames(self) -> int:
        """On a GPU, as many as its free memory holds, up to the number that keeps it busy."""
        if self.model.device.type == "cpu":
            return BATCH_FRAMES
        frame_bytes = FRAME_BYTES + STATE_BYTES * len(self.model.phoneme_of_state)
        return min(spare_bytes(self.model.device) // frame_bytes, GPU_BATCH_FRAMES)

    def score(
        self,
        utterances: Sequence[Utterance],
        modes: Sequence[Mode],
        mouth_only: bool | None = None,
        noise: tuple[Noise | None, float | None] = (None, None),
    ) -> Iterator[Scores]:
        """The costly half of decoding, for batches of pieces. It depends on no weights. `noise` comes with its SNR."""
        return self.score_batches(self.reader(modes, mouth_only).pieces(utterances, "Decoding", *noise), modes)

    def score_batches(self, batches: Iterator[list[Recording]], modes: Sequence[Mode]) -> Iterator[Scores]:
        """With a GPU, one batch is read and another is scored while the caller decodes a third."""
        score = partial(self.model.score, modes=modes)
        return one_ahead(map(score, one_ahead(batches))) if self.model.device.type == "cuda" else map(score, batches)

    def apply[Found](
        self,
        score: Callable[[Sequence[Utterance]], Iterator[Scores]],
        decode: Callable[[Scores], Found],
        utterances: Sequence[Utterance],
    ) -> Iterator[Found]:
        """Both halves, batch by batch. On a CPU, each core takes files of its own all the way."""
        if self.model.device.type == "cpu" and forks_for(len(utterances)):
            return on_all_cores(lambda share: list(map(decode, score(share))), utterances, "Decoding", pauses=False)
        return map(decode, score(utterances))

    def decode(self, scores: Scores, fusion: Fusion, nbest: int = 0) -> list[Transcript]:
        """The cheap half: choose each piece's weights, and search."""
        return self.sweep(scores, [fusion], nbest)[0]

    def sweep(
        self, scores: Scores, fusions: Sequence[Fusion], nbest: int = 0, confident: bool = True
    ) -> list[list[Transcript]]:
        """As `decode` with each fusion, but the weights are a batch axis of the search.

        confident: whether to work out the words' confidences, which cost as much as the search.
        """
        plans = [self._plans(scores, fusion) for fusion in fusions]
        for (mode, long, places), turns, points in searches(scores.recordings, plans):
            decoder = self.model.decoder.repeating() if long else self.model.decoder
            terms = self.model.terms(scores.select(places), mode)
            calibration = self.tuning.calibrations.get(mode) if confident else None
            for files, chosen, part in terms.tiles(len(points)):
                slots = list(product((plans[turn] for turn in turns[chosen]), places[files]))
                _fill(slots, decoder.search(part, *points[chosen]), scores, calibration, "any sentence")
            for turn, point in zip(turns, points, strict=True) if nbest > 0 else ():
                for place, rivals in zip(places, decoder.alternatives(terms, point, nbest), strict=True):
                    plan = plans[turn][place]
                    plans[turn][place] = replace(plan, nbest=rivals if plan.timed_words else ())
        return plans

    def _plans(self, scores: Scores, fusion: Fusion) -> list[Transcript]:
        return list(map(Planner(self.tuning, self._resolve(fusion)).plan, scores.recordings))

    def _resolve(self, fusion: Fusion) -> Fusion:
        """`auto` is never told the SNR. Without learned fusion, it is the best mode at the SNR that it estimates."""
        if fusion.mode != "auto":
            return fusion
        return fusion.model_copy(update={"mode": "auto" if self.model.arbiter else None, "snr": "estimate"})


def _fill(
    slots: Sequence[tuple[list[Transcript], int]],
    found: FoundWords,
    scores: Scores,
    calibration: tuple[float, ...] | None,
    sought: str,
) -> None:
    """Give the words to the plans. slots: for each path, a list of plans and a place in it."""
    sentences = found.words([scores.recordings[place].start for _, place in slots], calibration)
    outcomes = found.paths.score.isfinite().tolist(), found.paths.partial.tolist()
    for (plans, place), words, fits, unended in zip(slots, sentences, *outcomes, strict=True):
        error = None if fits else f"{scores.recordings[place].path} is too short for {sought}. Check the recording."
        plans[place] = replace(plans[place], timed_words=words, partial=unended, error=error)


def _as_fusion(fusion: Fusion | Mode) -> Fusion:
    if isinstance(fusion, Fusion):
        return fusion
    if fusion not in MODES:
        raise AvsrError(f"There is no fusion mode '{fusion}'. Choose from {some_of(MODES)}.")
    return Fusion(mode=fusion)


def _as_utterances(files: File | Iterable[File]) -> list[Utterance]:
    paths = map(Path, [files] if isinstance(files, str | PathLike) else files)
    return list(map(Utterance.of_file, paths))


def _checked(transcripts: Iterable[Transcript], keep_going: bool) -> list[Transcript]:
    checked = []
    for transcript in transcripts:
        if transcript.error and not keep_going:
            raise AvsrError(transcript.error)
        checked.append(transcript)
    return checked
