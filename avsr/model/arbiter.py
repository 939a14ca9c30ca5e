"""What `fusion=auto` observes of the two streams: how late the video is, and how far to rely on each."""

import torch
from torch import Tensor, nn

from avsr.evidence import Reliability
from avsr.hmm.tree import SILENCE
from avsr.spans import Spans
from avsr.vision.reel import Reel

AUDIO_SCALE = 0.2  # Gaussian likelihoods are too sharp to be read as they are
DOUBT = 0.02  # added to every agreement, so that a few frames cannot outweigh the rest
LAGS = range(-30, 31, 2)  # in frames
LAG_EVIDENCE = 12.0  # the gain in log agreement that it takes to move the video at all
REACHES = (3, 25, 200)  # in frames: a phoneme, a word, a sentence
CUES = 10
LOOKS = 64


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

    def strangeness(self, reel: Reel) -> Tensor:
        """[files] one less the best correlation of the file's mean mouth with one that training saw."""
        return 1 - (_standardised(reel.looks.flatten(1)) @ self.looks.T).amax(1)

    @torch.no_grad()
    def lags(self, streams: dict[str, Tensor], spans: Spans) -> Tensor:
        """[files] by how many frames the video is late: the lag at which the streams agree most on the phonemes."""
        heard = _shares(self._heard_odds(streams) @ self.membership) / (self.prior @ self.membership)
        ratios = _lagged_products(heard, _shares(self._seen_odds(streams)))
        lags = torch.arange(LAGS.start, LAGS.stop, LAGS.step, device=spans.device)
        rows = spans.frame[:, None] + lags
        nearest = rows.clamp(spans.start[:, None], spans.end[:, None] - 1)
        totals = spans.total((ratios + DOUBT).log_() * ((nearest == rows) & (streams["face"] > 0)[nearest]))
        return lags[(totals + LAG_EVIDENCE * (lags == 0)).argmax(1)]

    @torch.no_grad()
    def cues(self, streams: dict[str, Tensor], spans: Spans) -> Tensor:
        """[frames, CUES × REACHES], for `reliability`."""
        heard_states, face = self._heard_odds(streams), streams["face"]
        heard_odds, seen_odds = heard_states @ self.membership, self._seen_odds(streams)
        heard, seen = _shares(heard_odds), _shares(seen_odds)
        on_states = heard_states.mul_(streams["states"]).sum(1) / (heard_odds.sum(1) * seen_odds.sum(1))
        speech = 1 - torch.stack([heard[:, SILENCE], seen[:, SILENCE]], 1)
        cues = [
            streams["quiet"],
            (streams["audio"].amax(1) - self.usual_fit).clamp(min=-100),  # how well any Gaussian fits
            heard.amax(1).log(),
            seen.amax(1).log(),
            (streams["strangeness"] + 0.02).log(),
            (1.001 - face).log(),
            ((heard * seen) @ (1 / (self.prior @ self.membership)) + DOUBT).log() * (face > 0),
            (on_states + DOUBT).log() * (face > 0),
        ]
        weights = speech.amax(1, keepdim=True) + 0.02  # or a file's share of silence would set every wide mean
        return spans.nearby_means(torch.cat([torch.stack(cues, 1), speech], 1), weights, *REACHES)

    def _heard_odds(self, streams: dict[str, Tensor]) -> Tensor:
        """[frames, states] in proportion to the posteriors."""
        scores = torch.add(self.prior.log(), streams["audio"], alpha=AUDIO_SCALE)
        return scores.sub_(scores.amax(1, keepdim=True)).clamp_(min=-30).exp_()  # underflow is slow on a CPU

    def _seen_odds(self, streams: dict[str, Tensor]) -> Tensor:
        """[frames, phonemes] likewise."""
        return streams["states"] @ (self.prior[:, None] * self.membership)


def known_looks(means: Tensor) -> Tensor:
    """Those of the files' mean mouths [files, pixels] that cover the rest: each is the least like those before it."""
    looks = _standardised(means)
    chosen, likeness = [0], looks @ looks[0]
    while len(chosen) < min(LOOKS, len(looks)):
        chosen.append(int(likeness.argmin()))
        likeness = likeness.maximum(looks @ looks[chosen[-1]])
    return looks[chosen]


def _standardised(looks: Tensor) -> Tensor:
    return nn.functional.normalize(looks - looks.mean(1, keepdim=True))


def _shares(odds: Tensor) -> Tensor:
    return odds / odds.sum(1, keepdim=True)


def _lagged_products(heard: Tensor, seen: Tensor) -> Tensor:
    """[frames, LAGS] each row of `heard` times the rows of `seen` around it: a band, worked out block by block."""
    block = -LAGS.start
    spare = -len(heard) % block
    blocks = nn.functional.pad(heard, (0, 0, 0, spare)).unflatten(0, (-1, block))
    around = nn.functional.pad(seen, (0, 0, block, block + spare)).unfold(0, 3 * block, block)
    band = (blocks @ around).unfold(2, 2 * block + 1, 1).diagonal(dim1=1, dim2=2)
    return band[:, :: LAGS.step].mT.flatten(0, 1)[: len(heard)]
