"""The system on clean cepstra, whose alignments every later stage learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from avsr.audio.mfcc import Cepstra
from avsr.errors import AvsrError
from avsr.files import write_whole
from avsr.hmm.mixtures import GaussianMixtures
from avsr.hmm.tree import Tree
from avsr.model.language import Language
from avsr.model.system import Model
from avsr.progress import progress
from avsr.training.acoustic import MixtureTrainer, component_counts, new_inventory, train_tree
from avsr.training.batch import UNALIGNED, Batch, Inventory, hearing, prepare_batches
from avsr.training.descent import Trainers
from avsr.training.segmentation import segment_by
from avsr.training.shelf import Stored


@dataclass(frozen=True)
class Bootstrap:
    language: Language
    inventory: Inventory
    batches: list[Batch]
    tree: Tree
    cepstra: Cepstra
    mixtures: GaussianMixtures

    @classmethod
    def of(
        cls, recordings: Sequence[list[Stored]], language: Language, trainers: Trainers, teacher: Model | None
    ) -> Self:
        """Trained, or read back from a run that is being resumed: its checkpoints fit only its own tree.

        A `teacher` gives the first segmentation.
        """
        settings = trainers.settings
        inventory, cepstra = new_inventory(len(language.phonemes), settings.hmm), Cepstra(settings.audio.cepstra)
        batches = prepare_batches(
            progress(recordings, "Preparing", unit="batch"),
            hearing(cepstra.to(trainers.device), trainers.device),
            language,
            inventory,
        )
        saved = trainers.checkpoints("triphones.safetensors")
        if saved.exists():
            tree, mixtures = _restore(saved, batches, trainers.device)
            return cls(language, inventory, batches, tree, cepstra, mixtures)

        if teacher:
            segment_by(teacher, batches, language, inventory)
        tree = train_tree(batches, inventory, settings.hmm)
        if all((batch.alignment == UNALIGNED).all() for batch in batches):
            raise AvsrError(
                "Every training recording is too short for its transcript. Check that they belong together."
            )
        sizes = component_counts(tree, settings.hmm), settings.hmm.triphone_passes
        mixtures = MixtureTrainer(tree, inventory.tying(tree), *sizes)("Aligning", batches)
        if settings.descends:
            tensors = mixtures.state_dict() | {"alignment": torch.cat([batch.alignment for batch in batches])}
            about = {"tree": tree.model_dump_json()}
            write_whole(saved, safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()}, about))
        return cls(language, inventory, batches, tree, cepstra, mixtures)

    @property
    def tying(self) -> Tensor:
        return self.inventory.tying(self.tree)

    def align(self, recordings: Sequence[list[Stored]]) -> list[Batch]:
        """Other recordings, less those with a word that the lexicon lacks."""
        device = self.mixtures.means.device
        batches = prepare_batches(recordings, hearing(self.cepstra, device), self.language, self.inventory)
        tying = self.tying.to(device)
        for batch in batches:
            batch.align(self.mixtures, tying)
        return batches


def _restore(saved: Path, batches: Sequence[Batch], device: torch.device) -> tuple[Tree, GaussianMixtures]:
    """Also gives the batches their alignments."""
    with safetensors.safe_open(saved, "pt", str(device)) as file:
        alignments = file.get_tensor("alignment").split([len(batch.alignment) for batch in batches])
        for batch, alignment in zip(batches, alignments, strict=True):
            batch.alignment = alignment
        mixtures = GaussianMixtures(*map(file.get_tensor, ("weights", "means", "variances")))
        return Tree.model_validate_json(file.metadata()["tree"]), mixtures
