"""Lip contours, and the geometric and transform features."""

from fractions import Fraction

import av
import numpy as np
import pytest
import pywt
import scipy.fft
import scipy.stats
import torch
from helpers import read_mouths, read_pictures, reel, write_video
from PIL import Image

from avsr import trace_lips
from avsr.media import read_frames
from avsr.vision.contour import POINTS, find_contours
from avsr.vision.lip_features import ShapeFeatures, TransformFeatures
from avsr.vision.mouths import LIPS, SILHOUETTE, Mouths
from avsr.vision.normalisation import fill, normalise
from avsr.vision.transforms import cosine_matrix, triangle_basis, wavelet_matrix
from benchmarks.contours import agreement, read_labels, summary, trace_close_up


def ellipse(a, b, points=POINTS):
    turn = torch.arange(points) * 2 * torch.pi / points
    return torch.stack([-a * turn.cos(), -b * turn.sin()], 1)


def filmed(images, times=None):
    times = torch.arange(len(images)) / 25 if times is None else torch.tensor(times)
    return Mouths(images, times.double(), torch.ones(len(images)))


def drawn_mouths(heights, width=32.0, grey=False):
    """Red lips on shaded skin, with teeth: RGB [frames, 3, 52, 64]."""
    lips = fill(torch.stack([ellipse(width / 2, height / 2, 90) for height in heights]), (52, 64))[:, None]
    teeth = fill(torch.stack([ellipse(width / 4, height / 8, 90) for height in heights]), (52, 64))[:, None]
    skin, red = (torch.tensor(colour)[:, None, None] for colour in ([200.0, 160, 130], [170.0, 90, 95]))
    pictures = skin.lerp(red, lips).lerp(torch.tensor(215.0), teeth) * torch.linspace(0.8, 1.1, 64)
    pictures += 2 * torch.randn(pictures.shape, generator=torch.Generator().manual_seed(0))
    return (pictures.mean(1, keepdim=True).expand(-1, 3, -1, -1) if grey else pictures).round().byte()


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize("matrix", [wavelet_matrix, cosine_matrix])
def test_the_coefficients_equal_pywavelets_and_scipys(matrix, device):
    images = np.random.default_rng(0).integers(40, 90, (5, 16, 32))
    ranks = (scipy.stats.rankdata(images.reshape(5, -1), axis=1) - 0.5) / 512
    small = ranks.reshape(5, 16, 16, 2).mean(3)
    whole = scipy.fft.dctn(small, axes=(1, 2), norm="ortho")
    if matrix is wavelet_matrix:
        whole = pywt.fswavedecn(small, "db2", "periodization", levels=3, axes=(1, 2)).coeffs
    features = TransformFeatures(triangle_basis(matrix(16))).to(device)
    measured = features.measure(torch.tensor(images, device=device).float()).cpu()
    np.testing.assert_allclose(measured, whole[:, np.add.outer(range(16), range(16)) < 5], atol=1e-5)
    assert len(features.spread) == 45


@pytest.mark.parametrize("seed", range(8))
def test_geometric_features_equal_the_closed_forms(seed):
    a, b, x, y = np.random.default_rng(seed).uniform((8, 5, -3, -3), (19, 14, 3, 3)).tolist()
    rectangle = torch.tensor([[-a, -b], [a, -b], [a, b], [-a, b]])
    for polygon, moment in ((ellipse(a, b, 400), 4 / 3), (rectangle, 2)):
        silhouette = 255 * fill(polygon[None] + torch.tensor([x, y]), SILHOUETTE[:2])
        expected = [2 * b, 2 * a, moment * a * a * b, moment * a * b * b]
        assert ShapeFeatures().measure(silhouette)[0].tolist() == pytest.approx(expected, rel=0.01)


def test_position_scale_and_rotation_are_taken_out_and_the_mouths_own_widening_is_not():
    shapes = torch.stack([ellipse(a, b) for a, b in ((16, 6), (16, 10), (16, 8), (12, 8), (20, 8))])
    turn = torch.tensor([[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]]).float()
    windows = filmed(torch.zeros(5, 3, 4, 4))
    plain, moved = (normalise(windows, c, SILHOUETTE).images.float() for c in (shapes, 0.7 * shapes @ turn + 5))
    torch.testing.assert_close(moved, plain, atol=1, rtol=0)
    sizes = ShapeFeatures().measure(plain)[:, :2]
    np.testing.assert_allclose(sizes, [[12, 32], [20, 32], [16, 32], [16, 24], [16, 40]], rtol=0.02)


def test_features_follow_the_timestamps_past_both_ends_and_over_frames_with_no_face():
    times = [0.1, 0.14, 0.2, 0.23, 0.27, 0.33, 0.36, 0.4]
    heights = [8 + 40 * time for time in times]
    images = 255 * fill(torch.tensor([[[-9, -h / 2], [9, -h / 2], [9, h / 2], [-9, h / 2]] for h in heights]), (40, 48))
    mouths = filmed(images, times)
    mouths.images[3], mouths.confidence[3] = 0, 0
    asked = torch.arange(7, 60, dtype=torch.float64) / 100
    both = reel([(mouths, asked), (None, asked[:3])], SILHOUETTE)
    features, face = ShapeFeatures()(both), both.face
    assert features.shape == (56, 12) and not features[53:].any() and not face[53:].any()
    np.testing.assert_allclose(features[:53, 0] - features[3, 0], 40 * (asked.clamp(max=0.44) - 0.1), atol=1e-3)
    np.testing.assert_allclose(features[10:26, [4, 8]], [[0.4, 0]] * 16, atol=1e-3)


@pytest.mark.parametrize("grey", [False, True])
def test_the_contour_follows_a_drawn_mouth(grey, device):
    heights = torch.linspace(12, 24, 13)
    contours = find_contours(drawn_mouths(heights, grey=grey).to(device)).cpu()
    sizes = contours.amax(1) - contours.amin(1)
    np.testing.assert_allclose(sizes[:, 1], heights, atol=2)
    np.testing.assert_allclose(sizes[:, 0], 32, atol=4)


@pytest.mark.parametrize(("frames", "height"), [(1, 40), (3, 4)])
def test_a_blank_or_faceless_video_gives_no_error(frames, height, tmp_path):
    path = write_video(tmp_path / "blank.mkv", [np.full((height, 64, 3), 50, np.uint8)] * frames)
    assert trace_lips(path).shape == (frames, POINTS, 2) and trace_lips(path).isnan().all()
    assert not read_mouths(path, LIPS, False, tmp_path).visible.any()
    close_up = read_mouths(path, SILHOUETTE, True, tmp_path)
    assert ShapeFeatures()(reel([(close_up, close_up.times)], SILHOUETTE)).isfinite().all()


@pytest.mark.parametrize(("top_first", "name"), [(True, "a.ts"), (False, "a.ts"), (True, "a.avi"), (True, "a.h264")])
def test_an_interlaced_frame_gives_its_fields_in_their_order(top_first, name, tmp_path):
    """A bar moves four pixels a field."""
    fields = [np.roll(np.tile(np.arange(96) < 8, (32, 1)), 4 * step, 1).astype(np.uint8) * 255 for step in range(16)]
    with av.open(str(tmp_path / name), "w") as container:
        options = {"flags": "+ildct+ilme", "qp": "4", "bf": "0"}
        video = container.add_stream("libx264", 25, options, width=96, height=32)
        graph = av.filter.Graph()
        source = graph.add_buffer(width=96, height=32, format="gray", time_base=Fraction(1, 25))
        marker = graph.add("setfield", "tff" if top_first else "bff")
        graph.link_nodes(source, marker, graph.add("buffersink")).configure()
        for number, (first, second) in enumerate(zip(fields[::2], fields[1::2], strict=True)):
            frame = av.VideoFrame.from_ndarray(np.where(np.arange(32)[:, None] % 2 == top_first, second, first), "gray")
            frame.pts = number
            graph.vpush(frame)
            container.mux(video.encode(graph.vpull()))
        container.mux(video.encode(None))
    split = list(read_frames(tmp_path / name, fields=True))
    np.testing.assert_allclose(np.diff([frame.time for frame in split]), [0.02] * 15, atol=1e-4)
    bars = [np.flatnonzero(frame.grey().mean(0) > 190).mean() for frame in split]
    np.testing.assert_allclose(bars[1:-1], 3.5 + 4 * np.arange(1, 15), atol=1)
    assert len(list(read_frames(tmp_path / name))) == 8


def test_a_progressive_video_is_the_same_with_fields(tmp_path):
    pictures = list(np.random.default_rng(0).integers(255, size=(5, 2, 2, 3), dtype=np.uint8))
    path = write_video(tmp_path / "a.mkv", pictures, [0, 40, 70, 120, 160])
    whole, split = (list(read_frames(path, fields=fields)) for fields in (False, True))
    assert [frame.time for frame in split] == [frame.time for frame in whole]
    np.testing.assert_array_equal([frame.rgb()[0] for frame in split], pictures)


@pytest.mark.parametrize("mouth_only", [False, True])
def test_contours_agree_with_the_labels_on_every_face(data, mouth_only, tmp_path):
    labels = read_labels(data / "grid")
    for faces, centred in (("s1", 0.98), ("other_speakers", 0.95)):
        clips = [clip for clip in labels if clip.parent.name == faces][:9]
        traced = [trace_close_up(c, labels[c], tmp_path) if mouth_only else trace_lips(c).numpy() for c in clips]
        found = summary([agreement(contours, labels[clip]) for clip, contours in zip(clips, traced, strict=True)])
        assert found.centred >= centred and found.overlap >= 0.85 and found.height >= 0.9, faces


def test_a_tilted_and_enlarged_face_gives_the_same_features(data, tmp_path):
    def measures(degrees, zoom):
        frames = [Image.fromarray(picture) for picture in read_pictures(data / "grid/s1/bbaf2n.mp4")[15:55]]
        size = round(360 * zoom), round(288 * zoom)
        pictures = [np.array(frame.rotate(degrees, Image.BICUBIC).resize(size)) for frame in frames]
        mouths = read_mouths(write_video(tmp_path / "a.mkv", pictures), SILHOUETTE, False, tmp_path)
        return ShapeFeatures().measure(mouths.images.float())

    upright, tilted = measures(0, 1), measures(15, 1.5)
    assert np.corrcoef(upright[:, 0], tilted[:, 0])[0, 1] > 0.95
    np.testing.assert_allclose(tilted[:, :2].mean(0), upright[:, :2].mean(0), rtol=0.08)
