"""Limits, and files that would have us run code or open a URL."""

import gzip
import pickle
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
from helpers import read_mouths, run, write_video, write_wav

from avsr import AvsrError, Recognizer
from avsr.corpus.manifest import read_manifest
from avsr.files import MEGABYTE, read_text
from avsr.media import MAX_SECONDS, probe, read_frames, read_sound
from avsr.vision.mouths import THUMBNAIL


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("suffix", [".m3u8", ".mp4"])
@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{url}'\n",
        "ffconcat version 1.0\nfile 'real.wav'\n",
    ],
)
def test_a_playlist_opens_nothing(playlist, suffix, tmp_path):
    write_wav(tmp_path / "real.wav", np.full(1600, 0.1))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (path := tmp_path / f"list{suffix}").write_text(playlist.format(url=url))
        for name in (path, Path(url)):
            with pytest.raises(AvsrError, match=r"cannot be read as media|is not a file"):
                read_sound(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(read_sound(write_wav(Path("data:take 1.wav"), np.full(1600, 0.1))).samples) == 1600


def test_no_file_of_a_model_is_unpickled(demo, tmp_path):
    for file in demo.model.iterdir():
        model = shutil.copytree(demo.model, tmp_path / file.name)
        (model / file.name).write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
        with pytest.raises(AvsrError, match=r"is damaged|not UTF-8"):
            Recognizer.load(model)
    assert not (tmp_path / "ran").exists()


def test_no_config_is_taken_from_a_model(demo, tmp_path):
    model = shutil.copytree(demo.model, tmp_path / "run/model")
    for name in ("config.yaml", "decode.yaml", ".hydra/config.yaml", "../.hydra/config.yaml"):
        (model / name).parent.mkdir(exist_ok=True)
        (model / name).write_text(f"hydra: {{callbacks: {{a: {{_target_: os.mkdir, path: {tmp_path}/ran}}}}}}")
    assert run("decode", "model=.", f"input={demo.clips[0]}", cwd=model).stdout.strip() == demo.texts[demo.clips[0]]
    assert not (tmp_path / "ran").exists()


def test_no_cache_entry_is_unpickled(tmp_path):
    path = write_video(tmp_path / "a.mkv", [np.full((40, 64, 3), 50, np.uint8)] * 3)
    read_mouths(path, THUMBNAIL, True, tmp_path)
    (entry,) = tmp_path.rglob("*.safetensors")
    entry.write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    assert read_mouths(path, THUMBNAIL, True, tmp_path).images.unique().tolist() == [50]
    assert not (tmp_path / "ran").exists()


def test_a_frame_past_the_limit_is_refused(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W8192 H4320 F25:1 C420\nFRAME\n")
    with pytest.raises(AvsrError, match=r"huge\.y4m has frames of 8192×4320, past the limit"):
        next(read_frames(tmp_path / "huge.y4m"))


def test_a_recording_of_more_than_a_day_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mkv", [np.zeros((16, 16, 3), np.uint8)] * 2, [0, 25 * 3600_000])
    with pytest.raises(AvsrError, match=r"a\.mkv is longer than the limit of 24 hours"):
        probe(path, max_seconds=MAX_SECONDS)


def test_a_table_past_the_limit_is_refused_however_well_it_is_packed(tmp_path):
    with (tmp_path / "m.tsv").open("wb") as sparse:
        sparse.truncate(501 * MEGABYTE)
    with pytest.raises(AvsrError, match=r"m\.tsv is larger than the limit of 500 MB"):
        read_manifest(tmp_path / "m.tsv")
    (tmp_path / "m.gz").write_bytes(gzip.compress(bytes(3 * MEGABYTE)))
    with pytest.raises(AvsrError, match="larger than the limit of 2 MB"):
        read_text(tmp_path / "m.gz", 2 * MEGABYTE)
