"""What tells lips from skin, and where in a close-up they are."""

import torch
from torch import Tensor, nn

from avsr.vision.sampling import pixel_grid

BLACK = 16  # added to every level, or the noise in the dark would have a strong colour
BLUR = 0.8  # pixels
CREASE = 7  # pixels, at most
SEARCH_CUES = (1.0, 0.4, 0.4)
WIDTHS = 0.2 * 1.12 ** torch.arange(14)  # that a mouth may have, as shares of a close-up's
OFF_CENTRE = 2.0  # a nostril or a collar in a corner counts for nothing
SIZE_PREFERENCE = 0.5  # or the darkest part of a mouth would beat the whole


def cues(pictures: Tensor) -> Tensor:
    """RGB [frames, 3, height, width] to three cues that brighter light does not change.

    Hue: lips have less green than skin, against red and blue. Darkness. Crease: a thin level line that is dark.
    """
    red, green, blue = pictures.float().add(BLACK).log_().unbind(1)
    grey = (red + green + blue) / 3
    seen = torch.stack([3 * (grey - green), -grey, fill_gaps(grey, CREASE) - grey], 1)
    return _blur(seen.shape[2], seen.device) @ (seen @ _blur(seen.shape[3], seen.device).T)


def _blur(size: int, device: torch.device) -> Tensor:
    """As a matrix, which is faster than a convolution on images this small."""
    places = torch.arange(size, device=device)
    distances = (places - places[:, None]) / BLUR
    return nn.functional.normalize((-(distances**2) / 2).exp() * (distances.abs() < 3), p=1)


def fill_gaps(images: Tensor, gap: int) -> Tensor:
    """The morphological closing of each column."""

    def spread(values: Tensor) -> Tensor:
        values, covered = nn.functional.pad(values, (0, 0, gap // 2, gap // 2), value=-torch.inf), 1
        while step := min(covered, gap - covered):  # doubling, which is faster than pooling
            values, covered = values[..., step:, :].maximum(values[..., :-step, :]), covered + step
        return values

    return spread(-spread(images)).neg_()


def find_mouth(pictures: Tensor) -> tuple[Tensor, float]:
    """The oval that stands out most from what is around it in small RGB `pictures` [frames, 3, height, width].

    Returns its centres [frames, 2] about the pictures' own, and its one width, in pixels.
    """
    seen = cues(pictures)
    height, width = seen.shape[2:]
    seen = seen - seen.flatten(2).median(2).values[..., None, None]
    mix = seen.new_tensor(SEARCH_CUES) / (seen.std((0, 2, 3)) + 0.005)
    lipness, grid = torch.einsum("fchw,c->fhw", seen, mix).flatten(1), pixel_grid(height, width, seen.device)
    centres = grid[::2, ::2].flatten(0, 1)
    stretch = seen.new_tensor([2, 4]) / width  # a mouth is half as tall as it is wide
    radii = torch.cdist(grid.flatten(0, 1) * stretch, centres * stretch)
    off_centre = OFF_CENTRE * (centres / seen.new_tensor([width, height])).square().sum(1)

    def contrast(share: Tensor) -> Tensor:
        oval, whole = (((edge - radii / share) * 10).clamp(min=-20).sigmoid() for edge in (0.85, 1.6))
        return lipness @ (oval / oval.sum(0) - whole / whole.sum(0)) * (1 - off_centre)

    best, places = torch.stack([contrast(share) for share in WIDTHS.to(seen)]).max(2)
    chosen = int((best.mean(1) * WIDTHS.to(seen) ** SIZE_PREFERENCE).argmax())
    return centres[places[chosen]], float(WIDTHS[chosen] * width)
