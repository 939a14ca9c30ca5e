"""The outer lip contour, from colour, texture and shape. Nothing here is trained, and no lip is marked.

Lengths are in pixels of a window whose centre is near the mouth, and in which a mouth is about USUAL_WIDTH wide.
"""

import torch
from torch import Tensor, nn

from avsr.vision.lipness import cues, fill_gaps
from avsr.vision.sampling import pixel_grid, sample

POINTS = 24  # from the left corner, over the upper lip and back under the lower one
USUAL_WIDTH = 34.0
FRAMES_AT_ONCE = 256
REACHES = (5.0, 3.0)  # how far an edge is expected to be from the contour, in each round
STEPS = 2  # in a round
EDGE_WIDTH = 1.5
SHARPNESS = 5.0  # of the choice among the edges along a normal
SKIN = torch.tensor([2.0, 4.0, 7.0])  # pixels outside the contour
LIP = torch.tensor([0.4, 0.65, 0.85])  # shares of the way from the centre to the contour
TEETH = 9  # the tallest gap between the lips that is filled
SHADOW = 0.8  # light comes from above, and so moves each edge down by this much
OWN_SHAPE = 0.7  # after the first round, how far the prior moves to this mouth's mean shape
# Of hue, darkness and crease. The lips' colour fades before the corners, where only the crease between them shows.
ARC_CUES, CORNER_CUES = (1.0, 0.12, 0.0), (1.0, 0.3, 0.3)

_TURN = torch.arange(POINTS) * 2 * torch.pi / POINTS
_ACROSS, _ZERO = -_TURN.cos(), torch.zeros(POINTS)
_UPPER, _LOWER = ((side * _TURN.sin()).clamp(min=0) ** 1.2 for side in (1, -1))
# A contour is a weighted sum of these motions of its points in x and y. Each has a usual weight and a stiffness.
_SHAPE_MODEL = {
    "x": (_ZERO + 1, _ZERO, 0.0, 0.05),
    "y": (_ZERO, _ZERO + 1, 0.0, 0.05),
    "half width": (_ACROSS, _ZERO, USUAL_WIDTH / 2, 0.2),
    "upper height": (_ZERO, -_UPPER, 6.5, 0.05),
    "lower height": (_ZERO, _LOWER, 9.5, 0.05),
    "tilt": (_ZERO, _ACROSS, 0.0, 1.0),
    "upper fullness": (_ZERO, -3 * _UPPER * _ACROSS**2, 0.0, 1.0),
    "lower fullness": (_ZERO, 3 * _LOWER * _ACROSS**2, 0.0, 1.0),
}
_MOTIONS = torch.stack([torch.stack(row[:2], 1) for row in _SHAPE_MODEL.values()])
_USUAL, _STIFFNESS = torch.tensor([row[2:] for row in _SHAPE_MODEL.values()]).T
_ALONG = torch.arange(-9, 9.1, 0.5)  # the places on a normal at which an edge is sought


def find_contours(windows: Tensor) -> Tensor:
    """RGB `windows` [frames, 3, height, width] of one mouth, to contours [frames, POINTS, 2] about their centres."""
    return torch.cat([_fit(part) for part in windows.tensor_split(-(-len(windows) // FRAMES_AT_ONCE))])


def _fit(windows: Tensor) -> Tensor:
    """Each round learns the skin and the lips from the last contours, then moves each point to the edge between."""
    seen, prior = cues(windows), _USUAL.to(windows.device)
    weights = prior.expand(len(windows), -1)
    for reach in REACHES:
        lipness = _lipness(seen, _contours(weights))
        for _ in range(STEPS):
            weights = _step(lipness, weights, prior, reach)
        prior = prior.lerp(weights.mean(0), OWN_SHAPE)
    return _contours(weights) - weights.new_tensor([0, SHADOW])


def _lipness(seen: Tensor, contours: Tensor) -> Tensor:
    """[frames, 2, height, width] for the arcs and for the corners: 0 on this face's skin, and 1 on its lips."""
    centres = contours.mean(1, keepdim=True)
    around = _outwards(contours, SKIN)
    inside = centres[:, :, None] + (contours - centres)[:, :, None] * LIP.to(seen)[:, None]
    seen = seen - _shading(seen, around)
    lip, skin = (sample(seen, places).movedim(1, -1).flatten(0, 2) for places in (inside, around))
    mixes = seen.new_tensor([ARC_CUES, CORNER_CUES]) / (torch.cat([lip, skin]).std(0) + 0.005)
    low, high = (skin @ mixes.T).quantile(0.5, 0), (lip @ mixes.T).quantile(0.7, 0)
    zero, unit = low[:, None, None], (high - low).clamp(min=0.1)[:, None, None]
    lipness = (torch.einsum("fchw,mc->fmhw", seen, mixes) - zero) / unit
    return fill_gaps(lipness.clamp(-0.2, 1), TEETH)  # so that teeth count as mouth


def _shading(seen: Tensor, skin: Tensor) -> Tensor:
    """For each frame and cue, the plane that fits the places `skin`."""
    known, everywhere = (
        nn.functional.pad(places.flatten(-3, -2), (0, 1), value=1.0)
        for places in (skin, pixel_grid(seen.shape[2], seen.shape[3], seen.device))
    )
    ridge = seen.new_tensor([1e3, 1e3, 0]).diag()
    planes = torch.linalg.solve(known.mT @ known + ridge, known.mT @ sample(seen, skin).flatten(2).mT)
    return (planes.mT @ everywhere.T).view_as(seen)


def _step(lipness: Tensor, weights: Tensor, prior: Tensor, reach: float) -> Tensor:
    """Weighted least squares: each point pulls towards its edge as firmly as it is sure where that is."""
    contours, along, stiffness = _contours(weights), _ALONG.to(weights), _STIFFNESS.to(weights)
    arcs, corners = sample(lipness, _outwards(contours, along)).unbind(1)
    profiles = arcs.lerp(corners, _ACROSS.to(weights)[:, None] ** 2)
    inwards = (along - along[:, None]) / EDGE_WIDTH
    edges = (profiles - 0.45) @ (inwards * (-(inwards**2) / 2).exp() / (2 * EDGE_WIDTH))
    belief = (SHARPNESS * edges - (along / reach) ** 2 / 2).softmax(2)
    distance = belief @ along
    sureness = 1 / (belief @ along**2 - distance**2 + 0.5)

    leverage = torch.einsum("mpd,fpd->fmp", _MOTIONS.to(weights), _normals(contours))
    pull = (leverage * (sureness * distance)[:, None]).sum(2) + stiffness * (prior - weights)
    return weights + torch.linalg.solve((leverage * sureness[:, None]) @ leverage.mT + stiffness.diag(), pull)


def _contours(weights: Tensor) -> Tensor:
    return torch.einsum("fm,mpd->fpd", weights, _MOTIONS.to(weights))


def _normals(contours: Tensor) -> Tensor:
    run, rise = (contours.roll(-1, 1) - contours.roll(1, 1)).unbind(2)
    return nn.functional.normalize(torch.stack([rise, -run], 2), dim=2)


def _outwards(contours: Tensor, distances: Tensor) -> Tensor:
    """[frames, POINTS, distances, 2]."""
    return contours[:, :, None] + _normals(contours)[:, :, None] * distances.to(contours)[:, None]
