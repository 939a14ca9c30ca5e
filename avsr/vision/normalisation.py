"""Images of the lips with their position, scale and rotation taken out."""

from dataclasses import replace

import torch
from torch import Tensor

from avsr.vision.contour import POINTS
from avsr.vision.kalman import smooth_track
from avsr.vision.mouths import Framing, Mouths
from avsr.vision.sampling import resample, rotations

LUMA = torch.tensor([0.299, 0.587, 0.114])
FRAMES_AT_ONCE = 32
AGILITY = 90.0  # of a window: it follows the jaw, but not the contour's jitter


def normalise(windows: Mouths, contours: Tensor, framing: Framing) -> Mouths:
    """Each image is centred on its contour's centre of mass. The file's median contour sets the scale and the rotation,
    so that the mouth's own widening is kept.

    windows: in colour. contours: [frames, points, 2] in them, and NaN where there is no face.
    """
    run, rise = (contours[:, POINTS // 2] - contours[:, 0]).nanmedian(0).values
    steps = run.hypot(rise).clamp(min=1) * framing.span / framing.width * rotations(rise.atan2(run)[None])
    contours, seen = contours.nan_to_num(0), windows.visible
    centres = centres_of_mass(contours)
    if framing.content == "silhouette":
        parts = ((contours - centres[:, None]) @ steps.inverse().mT).split(FRAMES_AT_ONCE)
        images = (255 * fill(part, framing[:2]) for part in parts)
    else:
        track = smooth_track(windows.times[seen].numpy(), centres[seen].numpy(), AGILITY)
        centres[seen] = torch.from_numpy(track).float()
        greys = (torch.einsum("fchw,c->fhw", part.float(), LUMA) for part in windows.images.split(FRAMES_AT_ONCE))
        pairs = zip(greys, centres.split(FRAMES_AT_ONCE), strict=True)
        images = (resample(grey[:, None], places, steps, framing[:2])[:, 0] for grey, places in pairs)
    return replace(windows, images=torch.cat([part.round().byte() for part in images]))


def centres_of_mass(polygons: Tensor) -> Tensor:
    """[frames, 2] of the insides of `polygons` [frames, points, 2], whose points run clockwise (equation 2)."""
    following = polygons.roll(-1, 1)
    areas = polygons[..., :1] * following[..., 1:] - following[..., :1] * polygons[..., 1:]
    return ((polygons + following) * areas).sum(1) / (3 * areas.sum(1)).clamp(min=1e-3)


def fill(polygons: Tensor, shape: tuple[int, int]) -> Tensor:
    """[frames, height, width] the share of each pixel that is inside its polygon, which is given about the centre."""
    tops, lefts = (torch.arange(side, device=polygons.device) - side / 2 for side in shape)
    (x, y), (next_x, next_y) = (ends[..., None].unbind(2) for ends in (polygons, polygons.roll(-1, 1)))
    enters, leaves = (ends.clamp(lefts, lefts + 1) for ends in (x, next_x))  # [frames, sides, columns]
    level = y + (next_y - y) * ((enters + leaves) / 2 - x) / (next_x - x).where(next_x != x, 1)
    above = (level[:, :, None] - tops[:, None]).clamp_(0, 1)
    return above.mul_((enters - leaves)[:, :, None]).sum(1).clamp(0, 1)
