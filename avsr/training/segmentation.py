"""Starting an audio model from another model's segmentation of the training speech."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from avsr.errors import AvsrError
from avsr.hmm.tree import SILENCE
from avsr.model.language import Language
from avsr.model.system import Model
from avsr.progress import progress
from avsr.training.batch import Batch, Inventory, prepare_batches

log = logging.getLogger(__name__)


def segment_by(teacher: Model, batches: Sequence[Batch], language: Language, inventory: Inventory) -> None:
    """Replace the batches' first guesses, in every utterance that `teacher` can say. Its units may be any."""
    utterances, tree = [r.utterance for batch in batches for r in batch.stored], teacher.decoder.tree
    theirs = teacher.decoder.language.knowing({word for utterance in utterances for word in utterance.words}, {})
    their_inventory, segmented = Inventory(tree.sizes, tree.contextual), 0
    for batch in progress(batches, "Segmenting", unit="batch"):
        guesses = dict(zip(map(id, batch.stored), batch.alignment.split(batch.lengths.tolist()), strict=True))
        for known in prepare_batches([batch.stored], teacher.hear, theirs, their_inventory):
            tying = their_inventory.tying(tree).to(teacher.device)
            nodes = known.align(teacher.audio, tying)
            spoken = teacher.phoneme_of_state[tying[known.alignment]] != SILENCE
            frames = torch.stack([nodes, known.graph.begins[nodes], spoken]).cpu().split(known.lengths.tolist(), 1)
            for recording, (path, begins, speaks) in zip(known.stored, frames, strict=True):
                if path[0] >= 0:
                    words = [inventory.chain(language.first_way(word)) for word in recording.utterance.words]
                    guesses[id(recording)].copy_(_translate(path, begins, speaks, words, inventory.chain([SILENCE])))
                    segmented += 1
    if not segmented:
        raise AvsrError("The bootstrap= model can say no training sentence. Name one that has their words or phonemes.")
    log.info("The bootstrap model segmented %d of the %d training utterances.", segmented, len(utterances))


def _translate(path: Tensor, begins: Tensor, spoken: Tensor, words: Sequence[Tensor], silence: Tensor) -> Tensor:
    """Our states for their `path` of nodes. In a word with as many states as theirs, each takes the same frames."""
    states = silence[torch.arange(len(path)) * len(silence) // len(path)]
    number = (begins * (path.diff(prepend=path[:1] - 1) != 0)).cumsum(0) * spoken
    for place, chain in enumerate(words, start=1):
        _, visit, stays = path[number == place].unique_consecutive(return_inverse=True, return_counts=True)
        stayed = torch.arange(len(visit)) - (stays.cumsum(0) - stays)[visit]
        states[number == place] = chain[(visit * stays[visit] + stayed) * len(chain) // (stays[visit] * len(stays))]
    return states
