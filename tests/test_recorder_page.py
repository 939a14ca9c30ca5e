"""The recorder's page in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import run, write_wav
from playwright.sync_api import expect, sync_playwright

from avsr import Recognizer
from avsr.corpus.recorded import read_recorded
from avsr.media import read_frames, read_sound
from benchmarks.clips import RATE, Clip

SENTENCE = "bin blue at f two now"
FAKES = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
# One stream, in which `signal()` turns the picture white as a burst of sound begins.
GENERATED = """
const canvas = Object.assign(document.createElement("canvas"), { width: 160, height: 120 });
const [pen, sound] = [canvas.getContext("2d"), new AudioContext()];
const [output, beep, gate] = [sound.createMediaStreamDestination(), new OscillatorNode(sound), new GainNode(sound)];
const [track] = canvas.captureStream(0).getVideoTracks();
let colour = "black";
const paint = () => ((pen.fillStyle = colour), pen.fillRect(0, 0, 160, 120), track.requestFrame());
setInterval(paint, 33);
gate.gain.value = 0;
beep.connect(gate).connect(output);
beep.start();
window.signal = (pitch) => {
  sound.resume();
  beep.frequency.value = pitch;
  colour = pitch ? "white" : "black";
  requestAnimationFrame(() => ((gate.gain.value = pitch ? 0.3 : 0), paint()));
};
navigator.mediaDevices.getUserMedia = async () => new MediaStream([track, ...output.stream.getTracks()]);
"""
expect.set_options(timeout=30_000)


class Recorder:
    """`avsr record`, as a process."""

    def __init__(self, folder, *options):
        self.folder, self.options, self.port = folder, options, 0

    def start(self):
        command = [Path(sys.executable).with_name("avsr"), "record", self.folder, "--no-browser", f"--port={self.port}"]
        self.process = subprocess.Popen([*command, *self.options], stdout=subprocess.PIPE, text=True)
        self.address, self.port = re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.stdout.readline()).group(0, 1)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


@pytest.fixture(scope="module", autouse=True)
def chromium():
    if not shutil.which("chromium") and "AVSR_DATA" not in os.environ:
        pytest.skip("chromium is not on the PATH")


@contextmanager
def opened(recorder, *flags, script=""):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium", args=flags)
        page, faults, addresses = browser.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        page.add_init_script(script)
        page.goto(recorder.address)
        yield page
        assert not faults and all(address.startswith(recorder.address) for address in addresses)


def begin(page, name, prompts):
    page.get_by_label("Name or pseudonym").fill(name)
    page.get_by_label("I agree").check()
    page.get_by_label("Prompts", exact=False).first.select_option(prompts)
    page.get_by_role("button", name="Begin").click()
    expect(page.locator("#booth")).to_be_visible()


@contextmanager
def take(page, key="Space"):
    expect(page.locator("#record")).to_be_enabled()
    page.keyboard.press(key)
    expect(page.locator("#cue")).to_contain_text("Speak now")
    yield
    page.keyboard.press("Space")
    expect(page.locator("#booth")).to_have_attribute("data-phase", re.compile("idle|unsent"))


def hear(page, loud):
    """Until the first microphone's meter has shown speech, or a pause of half a second."""
    reading = f"(document.querySelector('meter:not([hidden])').value > -25) == {json.dumps(loud)}"
    page.evaluate(f"""async () => {{
        for (let run = 0; run < {2 if loud else 10}; run = {reading} ? run + 1 : 0)
            await new Promise((go) => setTimeout(go, 50));
    }}""")


def say(page, key="Space"):
    """The fake microphone repeats its sentence, so the take begins just after one."""
    hear(page, True)
    hear(page, False)
    with take(page, key):
        hear(page, True)
        hear(page, False)


@pytest.fixture(scope="module")
def grid_devices(data, tmp_path_factory):
    folder, clip = tmp_path_factory.mktemp("devices"), Clip.read(data / "grid/s1/bbaf2n.mp4")
    samples = np.pad(clip.samples / abs(clip.samples).max() / 2, ((0, 0), (0, 2 * RATE)))
    video, _ = replace(clip, samples=samples[:, :0], suffix=".y4m", video_codec="rawvideo").write(folder / "camera")
    sound = write_wav(folder / "microphone.wav", samples + np.random.default_rng(0).normal(0, 1e-3, samples.shape))
    return *FAKES, f"--use-file-for-fake-video-capture={video}", f"--use-file-for-fake-audio-capture={sound}"


def test_takes_are_recorded_by_keyboard_and_read_as_a_corpus(grid_devices, grid_run, tmp_path):
    (tmp_path / "text.txt").write_text(f"<b>{SENTENCE}</b>\nLay red by G 3 soon.\nSet white in Z 0 please.\n")
    options = f"--text={tmp_path}/text.txt", f"--model={grid_run}/model"
    with Recorder(tmp_path / "corpus", *options) as recorder, opened(recorder, *grid_devices) as page:
        page.locator("#microphones input:not(:checked)").first.check()
        expect(page.locator("meter:visible")).to_have_count(2)
        begin(page, "<img src=x>", "text")
        expect(page.locator("#place")).to_have_text("<img src=x> · Sentences from your text · 1 of 3")
        while "bin" not in page.locator("#prompt").inner_text():
            page.keyboard.press("ArrowRight")
        expect(page.locator("#prompt")).to_have_text(f"<b>{SENTENCE}</b>")
        say(page)
        expect(page.locator("#verdict")).to_contain_text(f"Saved: <b>{SENTENCE}")
        expect(page.locator("#face")).to_contain_text("found in 100% of the speech, and frontal in 100%")
        page.keyboard.press("p")
        expect(page.locator("#player")).to_have_js_property("ended", True)
        say(page, "r")
        if "bin" in page.locator("#prompt").inner_text():  # the two fake microphones may be far out of step
            page.keyboard.press("ArrowLeft" if page.locator("#back").is_enabled() else "ArrowRight")
        page.keyboard.press("s")
        expect(page.locator("#progress")).to_have_attribute("value", "2")

        page.get_by_role("button", name="Try it").click()
        say(page)
        expect(page.locator("#words-audio")).to_have_text(SENTENCE)
        expect(page.locator("#words-video")).to_have_text(re.compile(r"^(bin|lay|place|set) "))
        expect(page.locator("#words-auto")).to_have_text(SENTENCE)
        applied = page.evaluate("document.getElementById('preview').srcObject.getAudioTracks()[0].getSettings()")
        assert not (applied["echoCancellation"] or applied["noiseSuppression"] or applied["autoGainControl"])

    assert (len(list(tmp_path.rglob("take.json"))), len(list(tmp_path.rglob("skipped")))) == (2, 1)
    recognizer = Recognizer.load(grid_run / "model")
    (utterance,) = read_recorded(tmp_path / "corpus", "en", 1).utterances
    ((recording,),) = recognizer.reader(["video"]).batches([utterance], "Reading")
    assert recording.mouths.visible.all() and utterance.path.parent.name == "take2"
    words = recognizer.transcribe(utterance.audio)[0].timed_words
    assert (words[0].start, recording.sound.end - words[-1].end) == pytest.approx((0.75, 0.75), abs=0.2)
    corpus = "corpus=recorded", f"corpus.path={tmp_path}/corpus", "corpus.microphone=2", "split=all"
    output = run("decode", f"model={grid_run}/model", *corpus, "fusion=audio", "format=kaldi").stdout
    assert output == f"{utterance.id} {SENTENCE}\n"


def flash(page, times=1):
    for number in range(times):
        for pitch in (300 + 70 * number, 0):
            page.evaluate(f"signal({pitch})")
            page.wait_for_timeout(250)


def test_a_flash_and_a_beep_are_stored_within_40_ms(tmp_path):
    with Recorder(tmp_path) as recorder, opened(recorder, script=GENERATED) as page:
        begin(page, "Ana", "digits")
        flash(page)  # which wakes the sound up
        with take(page):
            flash(page, 7)
    (utterance,) = read_recorded(tmp_path, "en", 1).utterances
    times, bright = np.transpose([(frame.time, frame.grey().mean() > 128) for frame in read_frames(utterance.path)])
    flashes = times[1:][np.diff(bright) > 0]
    loud = np.flatnonzero(abs(read_sound(utterance.audio).samples) > 0.1) / RATE
    beeps = loud[np.diff(loud, prepend=-1) > 0.1]
    assert len(flashes) == len(beeps) == 7 and beeps[0] == pytest.approx(0.75, abs=0.02)
    assert np.median(abs(flashes - beeps)) < 0.04, flashes - beeps


def test_a_server_that_goes_away_is_named_and_no_take_is_lost(tmp_path):
    with Recorder(tmp_path) as recorder, opened(recorder, script=GENERATED) as page:
        begin(page, "Ana", "free")
        with take(page):
            flash(page)
        page.keyboard.type("Spaces, and 2 keys")
        page.keyboard.press("Enter")
        expect(page.locator("#place")).to_contain_text("2 of")
        with take(page):
            recorder.kill()
            flash(page)
        expect(page.get_by_role("alert")).to_contain_text("The recorder is not answering")
        assert [u.words for u in read_recorded(tmp_path, "en", 1).utterances] == [("spaces", "and", "two", "keys")]

        recorder.start()
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_have_text("2 saved")
        page.reload()
        page.get_by_label("Subject").select_option(label="Ana")
        page.locator("#set").select_option("free")
        page.get_by_role("button", name="Begin").click()
        expect(page.locator("#place")).to_contain_text("2 of")
        expect(page.locator("#cue")).to_have_text("Type what was said.")

        page.keyboard.press("Space")
        expect(page.locator("#cue")).to_contain_text("Speak now")
        page.evaluate("document.getElementById('preview').srcObject.getVideoTracks()[0].onended()")
        expect(page.locator("#booth")).to_have_attribute("data-phase", "idle")
        expect(page.get_by_role("alert")).to_contain_text("The camera or a microphone went away")


def test_a_take_begun_while_the_devices_are_being_listed_goes_on(tmp_path):
    slow = "navigator.mediaDevices.enumerateDevices = () => new Promise((done) => (window.listed = () => done([])));"
    with Recorder(tmp_path) as recorder, opened(recorder, script=GENERATED + slow) as page:
        page.wait_for_function("() => window.listed")
        begin(page, "Ana", "free")
        with take(page):
            page.evaluate("listed()")
            flash(page)
        expect(page.locator("#count")).to_have_text("1 saved")


def test_denied_permission_and_no_camera_get_plain_messages(tmp_path):
    cases = {
        "The browser was not allowed to use the camera": [FAKES[0], "--deny-permission-prompts"],
        "No camera or no microphone was found": [f"{FAKES[0]}=device-count=0", FAKES[1]],
    }
    with Recorder(tmp_path) as recorder:
        for message, flags in cases.items():
            with opened(recorder, *flags) as page:
                expect(page.get_by_role("alert")).to_contain_text(message)
                expect(page.get_by_role("button", name="Try the camera again")).to_be_visible()
