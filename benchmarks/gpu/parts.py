"""The parts of a model, each ready to run on one batch on any device."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor

from avsr import Recognizer
from avsr.audio.contrast import contrast, local_contrast
from avsr.audio.mfcc import Cepstra
from avsr.evidence import ClassStatistics, PairwiseHeads
from avsr.hmm.mixtures import MixtureStatistics
from avsr.model.lips import LipReader
from avsr.model.modes import MODES
from avsr.model.scores import Scores
from avsr.recording import Recording, reel_of, sounds_of
from avsr.search import best_paths
from avsr.search.best import is_large
from avsr.settings import Fusion, Mode
from avsr.spans import Spans
from avsr.vision.contour import find_contours
from avsr.vision.features import MouthFeatures
from avsr.vision.lip_features import ShapeFeatures, TransformFeatures
from avsr.vision.mouths import CLOSE_UP, LIPS, SURROUNDINGS
from avsr.vision.transforms import triangle_basis, wavelet_matrix

Parts = dict[str, Callable[[], Tensor]]
CONTOUR_FRAMES = 200


def parts(reference: Recognizer, recordings: Sequence[Recording], device: torch.device) -> Parts:
    """Each is given what the parts before it make on the CPU, so that a difference is its own."""
    cpu, model = reference.model, deepcopy(reference.model).to(device)
    lips, arbiter = model.lips, model.arbiter
    assert isinstance(lips, LipReader) and isinstance(cpu.lips, LipReader) and lips.state_head and arbiter
    scores = cpu.score(recordings, cpu.modes)
    streams = {name: stream.to(device) for name, stream in scores.streams.items()}
    scored, spans = Scores(scores.recordings, streams), Spans(scores.lengths, device)
    heard, states = cpu.hear(recordings).to(device), streams["audio"].argmax(1)
    seen = cpu.lips.features(reel_of(recordings, CLOSE_UP, cpu.device))
    mapped = cpu.lips.kernel(seen)
    seen, mapped, margins = (part.to(device) for part in (seen, mapped, cpu.lips.heads(mapped)))
    sounds, reel = partial(sounds_of, recordings, device), partial(reel_of, recordings, CLOSE_UP, device)
    cepstra, state_head = Cepstra().to(device), lips.state_head

    def fused(mode: Mode) -> Tensor:
        return model.terms(scored, mode).weighted(reference.tuning.conditions[0].points[mode])

    def gaussian_statistics() -> Tensor:
        statistics = MixtureStatistics(model.audio)
        statistics.accumulate(heard, states)
        return statistics.sums

    def fitted_heads() -> Tensor:
        present, classes = model.phoneme_of_state[states].unique(return_inverse=True)
        statistics = ClassStatistics(len(present), mapped.shape[1]).to(device)
        statistics.accumulate(mapped, classes)
        return PairwiseHeads.fit(statistics, ridge=0.1).weight.detach()

    return {
        "cepstra": lambda: cepstra(sounds()),
        "contrasts": lambda: torch.cat([contrast(batch := sounds()), local_contrast(batch)]),
        "audio encoder": lambda: model.front_end(sounds()),
        "Gaussians": lambda: model.audio(heard),
        "Gaussians' statistics": gaussian_statistics,
        "lip encoder": lambda: lips.features(reel()),
        "frozen frames": lambda: reel().moving(),
        **_papers_features(recordings, device),
        "kernel map": lambda: lips.kernel(seen),
        "fitting the heads": fitted_heads,
        "pairwise heads": lambda: lips.heads(mapped),
        "voting": lambda: lips.voting(margins),
        "state head": lambda: state_head(mapped),
        "discriminant projection": lambda: lips.projection(mapped),
        "lags": lambda: arbiter.lags(streams, spans),
        "cues": lambda: arbiter.cues(streams, spans),
        **{f"fusion={mode}": partial(fused, mode) for mode in MODES},
    }


def search(reference: Recognizer, recordings: Sequence[Recording], device: torch.device) -> Parts:
    """Its paths' nodes, words and scores, as whole numbers that must be equal."""
    model, point = reference.model, reference.tuning.chooser(Fusion(mode="auto"))(0, 0)[0]
    terms = model.terms(model.score(recordings, ["auto"]), "auto")
    graph, scores = model.decoder.graph_on(device, point.word_penalty), terms.weighted(point).to(device)

    def run() -> Tensor:
        paths = best_paths(graph, scores, terms.lengths, model.decoder.beam)
        return torch.cat([paths.node, paths.word, paths.score.view(torch.int32)])

    return {f"{'beam' if is_large(graph) else 'exact'} search, {len(graph.target):,} arcs": run}


def _papers_features(recordings: Sequence[Recording], device: torch.device) -> Parts:
    """On the same mouths, though they were cut for the encoder."""
    reel = partial(reel_of, recordings, CLOSE_UP, device)
    pca = MouthFeatures.fit([r.mouths for r in recordings if r.mouths], None, 0.9).to(device)
    shapes, wavelets = ShapeFeatures().to(device), TransformFeatures(triangle_basis(wavelet_matrix(LIPS.height)))
    images, wavelets = reel_of(recordings, CLOSE_UP, torch.device("cpu")).images, wavelets.to(device)
    small, windows = images[:, : LIPS.height, : LIPS.width].to(device), images[:CONTOUR_FRAMES, None]
    windows = torch.nn.functional.interpolate(windows, SURROUNDINGS[:2]).byte().repeat(1, 3, 1, 1).to(device)
    return {
        "principal components": lambda: pca(reel()),
        "geometric features": lambda: shapes(reel()),
        "wavelet features": lambda: wavelets.measure(small),
        "lip contours": lambda: find_contours(windows),
    }
