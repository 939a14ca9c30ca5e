import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import wave
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch

from avsr.device import CPU
from avsr.media import read_frames
from avsr.spans import Spans
from avsr.vision.cache import MouthCache
from avsr.vision.reel import Clock, Reel

ROOT = Path(__file__).parents[1]
TINY = (
    *("hmm.monophone_passes=3", "hmm.triphone_passes=2", "hmm.components=2", "heads.landmarks=32"),
    *("noise.snrs=[clean]", "tuning.lambda_a=[0.1]", "tuning.lambda_v=[1]"),
)


# Importing these takes longer than most commands do, so each command is forked from a process that has them.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["facenet_pytorch", "hydra", "lightning", "numba", "torch._dynamo", "torchaudio", "av"])


def run(program, *arguments, cwd=None, fails=False):
    """Run train.py, decode.py or another of avsr's commands as a user would."""
    script = ROOT / f"{program}.py"
    command = [script] if script.exists() else [Path(sys.executable).with_name("avsr"), program]
    process = run_script(*command, *arguments, cwd=cwd)
    assert "Traceback" not in process.stderr, process.stderr
    assert (process.returncode != 0) == fails, process.stderr
    return process


def run_script(*command, cwd=None):
    with tempfile.TemporaryDirectory() as folder:
        outputs, command = [Path(folder, "out"), Path(folder, "err")], list(map(str, command))
        process = FORKS.Process(target=_become, args=(command, cwd or ".", dict(os.environ), outputs))
        process.start()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, *(file.read_text() for file in outputs))


def _become(command, cwd, environment, outputs):
    for descriptor, file in enumerate(outputs, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.update(environment)
    multiprocessing.set_start_method(None, force=True)
    sys.argv = command
    try:
        runpy.run_path(command[0], run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # which a forked process would skip


def train_on_half_of_grid(data, part, *options):
    (part / "splits").mkdir(parents=True)
    (part / "s1").symlink_to(data / "grid/s1")
    for split in ("train", "dev", "test"):
        names = (data / f"grid/splits/{split}.txt").read_text().split()
        (part / f"splits/{split}.txt").write_text("\n".join(names[::2]))
    noise = [f"noise.train_file={data}/noise/babble_train.flac", f"noise.file={data}/noise/babble_test.flac"]
    corpus = ["corpus=grid", f"corpus.path={part}"]
    run("train", *corpus, *noise, "noise.snrs=[clean,9.55]", *options, f"out={part}/run")
    return part / "run"


def write_wav(path, samples, rate=16000):
    samples = np.atleast_2d(samples)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(samples), 2, rate, 0, "NONE", ""))
        file.writeframes((samples.T * 2**15).round().astype("<i2").tobytes())
    return path


def write_video(path, pictures, milliseconds=None, samples=None, sound_start=0):
    """A lossless Matroska file of RGB pictures, at 25 a second unless their times are given."""
    with av.open(str(path), "w") as container:
        height, width, _ = pictures[0].shape
        video = container.add_stream("ffv1", width=width, height=height, pix_fmt="bgr0", time_base=Fraction(1, 1000))
        audio = None if samples is None else container.add_stream("pcm_f32le", 16000, layout="mono")
        for picture, time in zip(pictures, milliseconds or range(0, 40 * len(pictures), 40), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if audio:
            sound = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            sound.sample_rate, sound.pts, sound.time_base = 16000, round(sound_start * 16000), Fraction(1, 16000)
            container.mux([*audio.encode(sound), *audio.encode(None)])
    return path


def read_mouths(path, framing, mouth_only, cache, span=None):
    return MouthCache(framing, mouth_only, cache).read(path, span or (), read_frames(path, span))


def reel(files, framing, device=CPU):
    """files: each one's mouths, and the times at which its features are wanted."""
    mouths, times = zip(*files, strict=True)
    frames = Spans(torch.tensor(list(map(len, times))), device)
    return Reel.of(mouths, framing, Clock(frames, torch.cat(times).double().to(device)))


def read_pictures(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
