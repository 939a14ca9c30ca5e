"""What `fusion=auto` observes of the two streams: how late the video is, and how far to rely on each."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from avsr.evidence import Reliability
from avsr.hmm.tree import SILENCE
from avsr.recording import Recording
from avsr.spans import Spans
from avsr.vision.mouths import Mouths

AUDIO_SCALE = 0.2  # Gaussian likelihoods are too sharp to be read as they are
DOUBT = 0.02  # added to every agreement, so that a few frames cannot outweigh the rest
LAGS = range(-30, 31, 2)  # in frames
LAG_EVIDENCE = 12.0  # the gain in log agreement that it takes to move the video at all
REACHES = (3, 25, 200)  # in frames: a phoneme, a word, a sentence
CUES = 10
LOOKS = 64


class Opinion(NamedTuple):
    """One stream's posterior probabilities."""

    states: Tensor  # [frames, states]
    phonemes: Tensor  # [frames, phonemes]


class Arbiter(nn.Module):
    """prior: [states] the share of the training frames in each. usual_fit: [] their best states' mean log-likelihood.
    looks: [LOOKS, pixels] from `known_looks`. phoneme_of_state: [states] integers.
    """

    prior: Tensor
    usual_fit: Tensor
    looks: Tensor
    membership: Tensor

    def __init__(self, prior: Tensor, usual_fit: Tensor, looks: Tensor, phoneme_of_state: Tensor) -> None:
        super().__init__()
        self.register_buffer("prior", prior)
        self.register_buffer("usual_fit", usual_fit)
        self.register_buffer("looks", looks)
        self.register_buffer("membership", nn.functional.one_hot(phoneme_of_state).to(prior), persistent=False)
        self.reliability = Reliability(CUES * len(REACHES))

    def strangeness(self, recordings: Sequence[Recording]) -> Tensor:
        """[files] one less the best correlation of the file's mean mouth with one that training saw."""
        looks = [_look(r.mouths).to(self.looks) if r.mouths else 0 * self.looks[0] for r in recordings]
        return 1 - (torch.stack(looks) @ self.looks.T).amax(1)

    @torch.no_grad()
    def lags(self, streams: dict[str, Tensor], spans: Spans) -> Tensor:
        """[files] by how many frames the video is late: the lag at which the streams agree most on the phonemes."""
        heard, seen = self._opinions(streams)
        heard_over_prior = heard.phonemes / (self.prior @ self.membership)

        def agreement(lag: int) -> Tensor:
            rows, inside = spans.ahead(lag)
            ratio = (heard_over_prior * seen.phonemes[rows]).sum(1)
            return spans.total((ratio + DOUBT).log() * (inside & (streams["face"][rows] > 0)))

        totals = torch.stack([agreement(lag) + LAG_EVIDENCE * (lag == 0) for lag in LAGS])
        return LAGS.start + LAGS.step * totals.argmax(0)

    @torch.no_grad()
    def cues(self, streams: dict[str, Tensor], spans: Spans) -> Tensor:
        """[frames, CUES × REACHES], for `reliability`."""
        heard, seen = self._opinions(streams)
        speech = torch.stack([1 - opinion.phonemes[:, SILENCE] for opinion in (heard, seen)], 1)
        face = streams["face"]
        cues = [
            streams["quiet"],
            (streams["audio"].amax(1) - self.usual_fit).clamp(min=-100),  # how well any Gaussian fits
            heard.phonemes.amax(1).log(),
            seen.phonemes.amax(1).log(),
            (streams["strangeness"] + 0.02).log(),
            (1.001 - face).log(),
            ((heard.phonemes * seen.phonemes) @ (1 / (self.prior @ self.membership)) + DOUBT).log() * (face > 0),
            ((heard.states * seen.states) @ (1 / self.prior) + DOUBT).log() * (face > 0),
        ]
        columns = torch.cat([torch.stack(cues, 1), speech], 1)
        weights = speech.amax(1, keepdim=True) + 0.02  # or a file's share of silence would set every wide mean
        return torch.cat([spans.nearby_mean(columns, weights, reach) for reach in REACHES], 1)

    def _opinions(self, streams: dict[str, Tensor]) -> tuple[Opinion, Opinion]:
        scores = torch.add(self.prior.log(), streams["audio"], alpha=AUDIO_SCALE)
        heard = scores.sub_(scores.amax(1, keepdim=True)).clamp_(min=-30).softmax(1)  # underflow is slow on a CPU
        seen = nn.functional.normalize(streams["states"] * self.prior, p=1)
        return Opinion(heard, heard @ self.membership), Opinion(seen, seen @ self.membership)


def known_looks(recordings: Sequence[Recording]) -> Tensor:
    """Mean mouths that cover the training set: each is the least like those before it."""
    looks = torch.stack([_look(recording.mouths) for recording in recordings if recording.mouths])
    chosen, likeness = [0], looks @ looks[0]
    while len(chosen) < min(LOOKS, len(looks)):
        chosen.append(int(likeness.argmin()))
        likeness = likeness.maximum(looks @ looks[chosen[-1]])
    return looks[chosen]


def _look(mouths: Mouths) -> Tensor:
    return nn.functional.normalize(mouths.mean - mouths.mean.mean(), dim=0)
