import json
import shutil

import numpy as np
import pytest
import torch
from helpers import read_mouths, read_pictures, reel, write_video
from PIL import Image
from scipy.interpolate import make_smoothing_spline
from sklearn.decomposition import PCA
from torchvision.ops import roi_align

from avsr.media import read_frames
from avsr.vision import cache, tracking
from avsr.vision.features import MouthFeatures
from avsr.vision.kalman import smooth_track
from avsr.vision.mouths import CLOSE_UP, THUMBNAIL, Mouths
from avsr.vision.trackers import MouthTracker
from avsr.vision.windows import average_windows


def mouths_of(images, visible=None):
    images = torch.as_tensor(images).reshape(-1, 10, 16).byte()
    seen = torch.ones(len(images)) if visible is None else torch.tensor(visible).float()
    return Mouths(images, torch.arange(len(images), dtype=torch.float64) / 25, seen)


def flat_mouths(greys, visible=None):
    return mouths_of(np.repeat(greys, 160), visible)


@pytest.mark.parametrize("black", [False, True])
def test_windows_equal_torchvisions_roi_align_on_a_padded_picture(black):
    chance = np.random.default_rng(0)
    pictures, corners = chance.integers(256, size=(60, 3, 30, 40), dtype=np.uint8), chance.uniform(-45, 45, (60, 2))
    windows = np.hstack([corners, corners + chance.uniform(2, 45, (60, 2))])
    padded = np.pad(pictures, [(0, 0), (0, 0), (70, 70), (70, 70)], "constant" if black else "edge")
    expected = roi_align(torch.tensor(padded).double(), list(torch.tensor(windows + 70)[:, None]), (7, 9), aligned=True)
    torch.testing.assert_close(average_windows(pictures, windows, (7, 9), black), expected.float(), atol=1e-3, rtol=0)


def test_the_kalman_smoother_equals_a_smoothing_spline():
    """The two are the same estimate, but for the filter's prior on the first velocity."""
    chance = np.random.default_rng(0)
    times = np.delete(np.arange(80) * 0.2, range(30, 40))
    positions = 20 * np.sin(times / 2) + chance.normal(size=len(times))
    expected = make_smoothing_spline(times, positions, lam=1 / 5**2)(times)
    np.testing.assert_allclose(smooth_track(times, positions[:, None], agility=5)[15:, 0], expected[15:], atol=1e-3)


def test_components_equal_scikit_learns_pca():
    chance = np.random.default_rng(0)
    images = (128 + (chance.normal(size=(300, 12)) * np.geomspace(6, 1, 12)) @ chance.normal(size=(12, 160))).round()
    mouths = mouths_of(images.clip(0, 255))
    features = MouthFeatures.fit([mouths], None, 0.95)(reel([(mouths, mouths.times)], THUMBNAIL))
    np.testing.assert_allclose(features.abs(), abs(PCA(0.95).fit_transform(images.clip(0, 255))), atol=0.02)


def test_a_known_face_is_centred_on_its_speaker_and_a_stranger_on_itself():
    files = [flat_mouths(greys) for greys in ([48, 50], [50, 52], [148, 150], [150, 152])]
    features = MouthFeatures.fit(files, ["a", "a", "b", "b"], 0.95)
    for greys, centre in (([146, 155], 150), ([100, 104], 102)):
        mouths = flat_mouths(greys)
        restored = features(reel([(mouths, mouths.times)], THUMBNAIL)) @ features.components.T
        assert restored[:, 0].tolist() == pytest.approx([grey - centre for grey in greys], abs=1e-3)


def test_features_are_interpolated_by_time_and_unseen_frames_are_marked():
    mouths = flat_mouths([255, 10, 20, 30], visible=[False, True, True, True])
    features = MouthFeatures(torch.eye(160)[:, :1], torch.empty(0, 160), torch.tensor(0.0))
    asked = reel([(mouths, torch.tensor([0.02, 0.05, 0.11, 0.2, 1.0], dtype=torch.float64))], THUMBNAIL)
    values = features(asked)
    assert asked.face.tolist() == [False, True, True, True, False]
    assert values[1:4, 0].tolist() == pytest.approx([-7.5, 7.5, 10])


def test_mouths_are_cached_by_content_and_settings(tmp_path, monkeypatch):
    cuts, cut = [], tracking.cut_mouths
    monkeypatch.setattr(cache, "cut_mouths", lambda *arguments: cuts.append(arguments) or cut(*arguments))

    def grey_of(path, mouth_only=True):
        return read_mouths(path, THUMBNAIL, mouth_only, tmp_path / "cache").images.float().mean().item()

    path = write_video(tmp_path / "a.mkv", [np.full((40, 64, 3), 50, np.uint8)] * 3)
    assert (grey_of(path), grey_of(shutil.copy(path, tmp_path / "b.mkv")), len(cuts)) == (50, 50, 1)
    (entry,) = (tmp_path / "cache").rglob("*.safetensors")
    entry.write_bytes(entry.read_bytes()[:100])
    assert (grey_of(path), len(cuts)) == (50, 2)
    write_video(path, [np.full((40, 64, 3), 90, np.uint8)] * 3)
    assert (grey_of(path), len(cuts)) == (90, 3)
    assert not read_mouths(path, THUMBNAIL, False, tmp_path / "cache").visible.any()


def track(path):
    poses, confidence = MouthTracker().track(list(read_frames(path)))[0]
    return poses[:, :2], confidence > 0


def test_the_window_is_on_the_mouth_of_every_labelled_face(data):
    labels = [json.loads(line) for line in (data / "grid/lip_contours.jsonl").read_text().splitlines()]
    centres = {clip: track(data / "grid" / clip)[0] for clip in {label["clip"] for label in labels}}
    lips = [np.array(label["outer_lip"]) for label in labels]
    misses = [
        np.linalg.norm(centres[label["clip"]][label["frame"]] - lip.mean(0)) / np.ptp(lip[:, 0])
        for label, lip in zip(labels, lips, strict=True)
    ]
    assert np.median(misses) < 0.1 and max(misses) < 0.3  # in mouth widths


def test_the_window_follows_a_moving_face_through_frames_without_one(data, tmp_path):
    still = data / "grid/s1/bbaf2n.mp4"
    pictures = [np.roll(picture, index, axis=1) for index, picture in enumerate(read_pictures(still))]
    for index in [*range(5), *range(30, 45)]:
        pictures[index][:] = 128
    centres, visible = track(write_video(tmp_path / "gaps.mkv", pictures))
    expected = track(still)[0] + np.arange(75)[:, None] * [1, 0]
    assert abs(centres - expected)[5:].max() < 5
    assert not visible[:5].any() and not visible[30:45].any()
    assert visible[5:26].all() and visible[45:].all()


def test_a_close_up_is_the_same_for_a_tilted_and_enlarged_face(data, tmp_path):
    def close_up(degrees, zoom):
        frames = [Image.fromarray(picture) for picture in read_pictures(data / "grid/s1/bbaf2n.mp4")[:20]]
        size = round(360 * zoom), round(288 * zoom)
        pictures = [np.array(frame.rotate(degrees, Image.BILINEAR).resize(size)) for frame in frames]
        return (
            read_mouths(write_video(tmp_path / "a.mkv", pictures), CLOSE_UP, False, tmp_path).images.float().flatten()
        )

    upright = close_up(0, 1)
    for degrees, zoom in ((15, 1.5), (-15, 1)):
        assert np.corrcoef(upright, close_up(degrees, zoom))[0, 1] > 0.85


def test_frozen_frames_are_told_from_a_live_picture():
    images = np.random.default_rng(0).integers(100, 104, (50, 160))
    images[20:35] = images[20]
    mouths = mouths_of(images)
    frozen = set((~reel([(mouths, mouths.times)], THUMBNAIL).moving()).nonzero()[:, 0].tolist())
    assert set(range(21, 35)) <= frozen <= set(range(20, 36))  # to within a frame
