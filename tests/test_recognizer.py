import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import read_pictures, write_video, write_wav

from avsr import AvsrError, Fusion, Recognizer
from avsr.audio.noise import Babble
from avsr.media import read_sound
from avsr.settings import CLEAN


@pytest.fixture(scope="module")
def recognizer(demo):
    return Recognizer.load(demo.model)


def texts(transcripts):
    return [transcript.text for transcript in transcripts]


def noisy_copy(clip, snr, path):
    hiss = Babble(np.random.default_rng(0).normal(size=50000), "hiss")
    return write_video(path, read_pictures(clip), samples=hiss.add_to(read_sound(clip).samples, "a", snr))


@pytest.mark.parametrize("fusion", ["auto", "audio", "bayesian", "consonant", "stack", "stack_consonant"])
def test_every_mode_recognises_clean_speech(fusion, demo, device):
    transcripts = Recognizer.load(demo.model, device.type).transcribe(demo.clips[:6], fusion)
    assert texts(transcripts) == list(demo.texts.values())[:6]


def test_words_do_not_depend_on_the_batch(demo, recognizer, tmp_path):
    files = [noisy_copy(clip, 8 * index, tmp_path / f"{index}.mkv") for index, clip in enumerate(demo.clips[:6])]
    alone = [recognizer.transcribe(file)[0] for file in files]
    assert len({transcript.snr for transcript in alone}) > 1
    assert recognizer.transcribe(files) == alone == recognizer.transcribe(files[::-1])[::-1]


def test_weights_come_from_the_nearest_snr_unless_given(demo, recognizer, tmp_path):
    def used(file, **options):
        return recognizer.transcribe(file, Fusion(mode="bayesian", **options))[0]

    clip = demo.clips[0]
    assert [used(clip, snr=snr).snr for snr in (-20, 4, 7, 40, "clean")] == [0, 0, 10, CLEAN, CLEAN]
    assert [used(noisy_copy(clip, snr, tmp_path / f"{snr}.mkv")).snr for snr in (60, 10, 0)] == [CLEAN, 10, 0]
    point = used(clip, lambda_v=7).point
    assert (point.lambda_a, point.lambda_v) == (used(clip).point.lambda_a, 7)


def test_a_fused_mode_makes_do_with_one_stream(demo, recognizer, tmp_path):
    clip = demo.clips[0]
    unseen = write_wav(tmp_path / "a.wav", read_sound(clip).samples)
    unheard = write_video(tmp_path / "v.mkv", read_pictures(clip))
    heard, seen = recognizer.transcribe([unseen, unheard], "stack_consonant")
    assert (heard.missing, heard.point.mode, heard.text) == ("video", "audio", demo.texts[clip])
    assert (seen.missing, seen.point.mode) == ("audio", "video")
    assert seen.words and seen.words == recognizer.transcribe(unheard, "video")[0].words
    with pytest.raises(AvsrError, match=r"a\.wav has no face"):
        recognizer.transcribe(unseen, "video")


def test_bad_files_raise_or_are_marked(demo, recognizer, tmp_path):
    files = [tmp_path / "absent.mp4", demo.clips[0], write_wav(tmp_path / "blip.wav", np.full(100, 0.1))]
    with pytest.raises(AvsrError, match=r"absent\.mp4 is not a file"):
        recognizer.transcribe(files)
    absent, good, blip = recognizer.transcribe(files, keep_going=True)
    assert "absent.mp4" in absent.error and "blip.wav is too short" in blip.error
    assert (good.error, good.text) == (None, demo.texts[demo.clips[0]])


def test_a_model_is_self_contained(demo, tmp_path):
    moved = shutil.copytree(demo.model, tmp_path / "moved")
    assert {file.suffix for file in moved.iterdir()} == {".json", ".safetensors"}
    assert not any(str(demo.out.parent).encode() in file.read_bytes() for file in moved.iterdir())
    assert texts(Recognizer.load(moved).transcribe(demo.clips[0])) == [demo.texts[demo.clips[0]]]


def test_a_damaged_or_newer_model_is_refused(demo, tmp_path):
    with pytest.raises(AvsrError, match="is not a model"):
        Recognizer.load(demo.out)
    model = shutil.copytree(demo.model, tmp_path / "model")
    (model / "tensors.safetensors").write_bytes(b"cut short")
    with pytest.raises(AvsrError, match="is damaged"):
        Recognizer.load(model)
    (model / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(AvsrError, match="format 99"):
        Recognizer.load(model)


def test_decoding_imports_no_training_or_plotting_library_and_no_compiler(demo, tmp_path):
    program = "import avsr, sys; _, m, f, c = sys.argv; avsr.Recognizer.load(m, 'cpu', c).transcribe(f, mouth_only=0)"
    command = [sys.executable, "-c", f"{program}; print(*sys.modules)", demo.model, demo.clips[0], tmp_path]
    modules = set(subprocess.check_output(command, text=True).split())
    assert "facenet_pytorch" in modules and not {"lightning", "hydra", "matplotlib", "torch._dynamo"} & modules


def test_files_that_are_read_on_several_threads_give_the_same_words(demo, tmp_path):
    threads, recognizer = torch.get_num_threads(), Recognizer.load(demo.model, cache=tmp_path)
    torch.set_num_threads(3)
    try:
        assert [t.text for t in recognizer.transcribe(demo.clips[:6])] == [demo.texts[c] for c in demo.clips[:6]]
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)


def test_decoding_keeps_to_the_threads_that_it_was_given(demo):
    program = (
        "import avsr, sys, torch; torch.set_num_threads(1); avsr.Recognizer.load(sys.argv[1]).transcribe(sys.argv[2])"
    )
    command = [sys.executable, "-c", f"{program}; print(torch.get_num_threads())", demo.model, demo.clips[0]]
    assert subprocess.check_output(command, text=True, env=os.environ | {"NUMBA_NUM_THREADS": "3"}) == "1\n"
