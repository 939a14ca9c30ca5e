"""What `fusion=auto` observes of the two streams: how late the video is, and how far to rely on each."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from avsr.evidence import Reliability, Weights
from avsr.hmm.tree import SILENCE
from avsr.spans import Spans

AUDIO_SCALE = 0.2  # Gaussian likelihoods are too sharp to be read as they are
DOUBT = 0.02  # added to every agreement, so that a few frames cannot outweigh the rest
LAGS = range(-30, 31, 2)  # in frames
LAG_EVIDENCE = 12.0  # the gain in log agreement that it takes to move the video at all
REACHES = (3, 25, 200)  # in frames: a phoneme, a word, a sentence
CUES = 9


class Opinion(NamedTuple):
    """One stream's posterior probabilities."""

    states: Tensor  # [frames, states]
    phonemes: Tensor  # [frames, phonemes]


class Arbiter(nn.Module):
    """prior: [states] the share of the training frames in each. usual_fit: [] their best states' mean log-likelihood.
    phoneme_of_state: [states] integers.
    """

    prior: Tensor
    usual_fit: Tensor
    membership: Tensor

    def __init__(self, prior: Tensor, usual_fit: Tensor, phoneme_of_state: Tensor) -> None:
        super().__init__()
        self.register_buffer("prior", prior)
        self.register_buffer("usual_fit", usual_fit)
        self.register_buffer("membership", nn.functional.one_hot(phoneme_of_state).to(prior), persistent=False)
        self.reliability = Reliability(CUES * len(REACHES))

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

    def forward(self, streams: dict[str, Tensor], spans: Spans) -> Weights:
        return self.reliability(self._cues(streams, spans))

    @torch.no_grad()
    def _cues(self, streams: dict[str, Tensor], spans: Spans) -> Tensor:
        """[frames, CUES × REACHES], each of about unit size."""
        heard, seen = self._opinions(streams)
        speech = torch.stack([1 - opinion.phonemes[:, SILENCE] for opinion in (heard, seen)], 1)
        face = streams["face"]
        cues = [
            streams["quiet"] / 10 - 2,
            (streams["audio"].amax(1) - self.usual_fit).clamp(min=-100) / 20,  # how well any Gaussian fits
            heard.phonemes.amax(1).log() * 2,
            seen.phonemes.amax(1).log() * 2,
            (1.001 - face).log() / 4 + 1,
            ((heard.phonemes * seen.phonemes) @ (1 / (self.prior @ self.membership)) + DOUBT).log() / 2 * (face > 0),
            ((heard.states * seen.states) @ (1 / self.prior) + DOUBT).log() / 2 * (face > 0),
        ]
        columns = torch.cat([torch.stack(cues, 1), 2 * speech - 1], 1)
        weights = speech.amax(1, keepdim=True) + 0.02  # or a file's share of silence would set every wide mean
        return torch.cat([spans.nearby_mean(columns, weights, reach) for reach in REACHES], 1)

    def _opinions(self, streams: dict[str, Tensor]) -> tuple[Opinion, Opinion]:
        scores = torch.add(self.prior.log(), streams["audio"], alpha=AUDIO_SCALE)
        heard = scores.sub_(scores.amax(1, keepdim=True)).clamp_(min=-30).softmax(1)  # underflow is slow on a CPU
        seen = nn.functional.normalize(streams["states"] * self.prior, p=1)
        return Opinion(heard, heard @ self.membership), Opinion(seen, seen @ self.membership)
