"""What the learned front ends of both streams share."""

import torch
from torch import Tensor, nn

from avsr.spans import Spans

FRAMES_PER_STEP = 4  # the network runs at 25 Hz, and each step describes four frames
CHANNELS = 192
DILATIONS = (1, 2, 4, 1)
FEATURES = 48  # while training; a discriminant projection then keeps fewer
DROPOUT = 0.2
STEPS_AT_ONCE = {"cpu": 512, "cuda": 32_768}
Pair = int | tuple[int, int]


def steps_of(frames: Spans) -> Spans:
    return Spans(-(-frames.counts // FRAMES_PER_STEP), frames.device)


class Encoder(nn.Module):
    """A stream's `stem` reads each step alone, and dilated convolutions then add context.

    All the `blocks` reach a third of a second on each side, and the first alone one step.
    """

    def __init__(self, stem: nn.Module, features: int, blocks: int = len(DILATIONS)) -> None:
        super().__init__()
        self.stem = stem
        self.blocks = nn.ModuleList(_block(dilation) for dilation in DILATIONS[:blocks])
        self.dropout = nn.Dropout(DROPOUT)
        self.output = nn.Linear(CHANNELS, FRAMES_PER_STEP * features)

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    @torch.no_grad()
    def absorb(self, weight: Tensor, bias: Tensor) -> None:
        """Fold an affine map of the features into the last layer. weight: [new features, features]."""
        output = nn.Linear(CHANNELS, FRAMES_PER_STEP * len(weight), device=self.device).requires_grad_(False)
        output.weight.copy_((weight @ self.output.weight.unflatten(0, (FRAMES_PER_STEP, -1))).flatten(0, 1))
        output.bias.copy_((self.output.bias.view(FRAMES_PER_STEP, -1) @ weight.T + bias).flatten())
        self.output = output

    def forward(self, steps: Tensor) -> Tensor:
        """[windows, steps, ...] to [windows, frames, features]."""
        return self._add_context(self.stem(steps.flatten(0, 1)).unflatten(0, steps.shape[:2]), 1.0)

    def encode(self, images: Tensor, frames: Spans) -> Tensor:
        """Files' steps [steps, ...] end to end to [frames, features]. Gaps keep each file from seeing the next."""
        described = torch.cat([self.stem(part) for part in images.split(STEPS_AT_ONCE[images.device.type])])
        steps, gap = steps_of(frames), max(DILATIONS)
        slots, room = steps.frame + gap * steps.file, len(images) + gap * len(steps.counts)
        hidden = described.new_zeros(room, CHANNELS).index_copy_(0, slots, described)
        features = self._add_context(hidden[None], hidden.new_zeros(room).index_fill_(0, slots, 1))[0]
        return features.index_select(0, FRAMES_PER_STEP * slots[steps.first][frames.file] + frames.place)

    def _add_context(self, hidden: Tensor, inside: Tensor | float) -> Tensor:
        hidden = hidden.transpose(1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden) * inside
        return self.output(self.dropout(hidden.transpose(1, 2))).unflatten(2, (FRAMES_PER_STEP, -1)).flatten(1, 2)


class ChannelsLast(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.contiguous(memory_format=torch.channels_last)  # a CPU's convolutions are faster this way


def convolution(inputs: int, outputs: int, size: Pair, stride: Pair, padding: Pair) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def dense(inputs: int) -> nn.Module:
    """The last layer of a stem."""
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, CHANNELS, bias=False), nn.BatchNorm1d(CHANNELS), nn.ReLU())


def _block(dilation: int) -> nn.Module:
    layer = nn.Conv1d(CHANNELS, CHANNELS, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(nn.Dropout(DROPOUT), layer, nn.BatchNorm1d(CHANNELS), nn.ReLU())
