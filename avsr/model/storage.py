"""A model as one folder of JSON and safetensors. docs/models.md describes the format."""

import json
import shutil
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from avsr.audio.encoder import SoundEncoder
from avsr.audio.mfcc import Cepstra
from avsr.encoder import FRAMES_PER_STEP
from avsr.errors import AvsrError
from avsr.evidence import DiscriminantProjection, PairwiseHeads, RBFMap
from avsr.files import read_text, temporary_twin, write_whole
from avsr.hmm.mixtures import GaussianMixtures
from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import Tree
from avsr.model.arbiter import Arbiter
from avsr.model.lips import LipMixtures, LipReader, VisualFeatures
from avsr.model.modes import Tuning
from avsr.model.system import Acoustics, Model
from avsr.model.vocabulary import DAMAGE, load_decoder, save_decoder
from avsr.settings import EvidenceSettings, Record, Training
from avsr.vision.encoder import LipEncoder
from avsr.vision.features import MouthFeatures
from avsr.vision.lip_features import ShapeFeatures, TransformFeatures

FORMAT_VERSION = 5


class Card(Record):
    """What a model was trained on, and how it weighs what it sees."""

    format_version: int = FORMAT_VERSION
    synthetic: bool
    mouth_only: bool
    fields: bool = False  # interlaced frames are split
    bandwidth: int | None = None  # Hz, of most of the training audio; formats before 5 do not say
    augmented: bool  # the audio model was trained in noise
    matched_snr: float | None = None  # or in noise of just this SNR
    training: Training = "viterbi"
    evidence: EvidenceSettings
    trained_on: tuple[str, ...]  # fingerprints of utterances


def save_model(folder: Path, model: Model, card: Card, tuning: Tuning) -> None:
    """Write the folder whole, and only then put it in the place of any that is there."""
    draft, old = temporary_twin(folder), temporary_twin(folder)
    try:
        write_whole(draft / "model.json", card.model_dump_json(indent=2))
        save_decoder(draft, model.decoder)
        write_whole(draft / "tree.json", model.decoder.tree.model_dump_json())
        save_tuning(draft, tuning)
        tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items() if _is_saved(name)}
        write_whole(draft / "tensors.safetensors", safetensors.torch.save(tensors))
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def save_tuning(folder: Path, tuning: Tuning) -> None:
    write_whole(folder / "tuning.json", tuning.model_dump_json(indent=2))


def load_model(folder: Path) -> tuple[Model, Card, Tuning]:
    if not (folder / "model.json").is_file():
        raise AvsrError(f"{folder} is not a model: it has no model.json. Name the `model` folder of a training run.")
    try:
        about = json.loads(read_text(folder / "model.json"))
        if about["format_version"] > FORMAT_VERSION:
            raise AvsrError(f"{folder} has format {about['format_version']}, newer than this avsr reads. Upgrade avsr.")
        if about["format_version"] < 3:  # these do not say, so go by what the default and the paper's system did
            about["augmented"] = about["evidence"].get("learned", False)
        card = Card.model_validate(about)
        return _assemble(folder, card), card, Tuning.model_validate_json(read_text(folder / "tuning.json"))
    except DAMAGE as error:
        cause = str(error).splitlines()[0]
        raise AvsrError(f"The model {folder} is damaged: {cause}. Copy it again, or train it again.") from error


def _is_saved(name: str) -> bool:
    return not name.startswith(("front_end.mfcc.", "front_end.spectra.", "front_end.cepstra.", "fusion."))


def _assemble(folder: Path, card: Card) -> Model:
    tensors = safetensors.torch.load((folder / "tensors.safetensors").read_bytes())
    tree = Tree.model_validate_json(read_text(folder / "tree.json"))
    phoneme_of_state = torch.tensor(tree.phoneme_of_state())

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    def encoded(prefix: str) -> int:
        """How many features the encoder there gives: none if there is no encoder."""
        return len(tensors.get(f"{prefix}.encoder.output.bias", ())) // FRAMES_PER_STEP

    def visual_features() -> VisualFeatures:
        if size := encoded("lips.features"):
            return LipEncoder(size)
        own = under("lips.features.")
        if "components" in own:
            return MouthFeatures(**own)
        return TransformFeatures(own["basis"]) if "basis" in own else ShapeFeatures()

    narrow, audio = not under("front_end.encoder.blocks.1."), GaussianMixtures(**under("audio."))
    front_end = SoundEncoder(size, narrow) if (size := encoded("front_end")) else Cepstra(audio.means.shape[2] // 3)
    acoustics = Acoustics(load_decoder(folder, tree, Transitions(**under("transitions."))), front_end, audio)
    lips: LipReader | LipMixtures | None = None
    stack, arbiter = GaussianMixtures(**under("stack.")) if under("lips.") else None, None
    if under("lips.mixtures."):
        lips = LipMixtures(visual_features(), GaussianMixtures(**under("lips.mixtures.")))
    elif under("lips."):
        if card.evidence.learned:
            prior, usual_fit, looks = (tensors[f"arbiter.{name}"] for name in ("prior", "usual_fit", "looks"))
            arbiter = Arbiter(prior, usual_fit, looks, phoneme_of_state)
        lips = LipReader(
            visual_features(),
            RBFMap(**under("lips.kernel.")),
            PairwiseHeads(**under("lips.heads.")),
            DiscriminantProjection(**under("lips.projection.")),
            tensors["lips.ballooning.trained"],
            phoneme_of_state,
            card.evidence,
        )
    model = Model(acoustics, lips, stack, arbiter)
    if lips and card.format_version == 1:
        tensors["lips.voting.log_temperature"] = torch.tensor(0.0)
    model.load_state_dict({name: tensors[name] for name in model.state_dict() if _is_saved(name)}, strict=False)
    return model
