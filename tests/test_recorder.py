"""The recorder's server, given captures whose truth is known."""

import io
import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, read_pictures, run, write_video
from PIL import Image

from avsr import AvsrError
from avsr.corpus import load_corpus
from avsr.corpus.recorded import FORMAT_VERSION, read_recorded
from avsr.media import read_frames, read_sound
from avsr.recorder.prompts import prompt_sets
from avsr.recorder.quality import is_frontal
from avsr.recorder.server import make_app
from avsr.recorder.store import Store
from avsr.recorder.timing import find_speech
from avsr.settings import CorpusSettings
from avsr.vision.face import Face

RATE = 16000
SETS = prompt_sets(None, ["<i>Cats</i>"], "en")
PROMPT = "/subjects/1/digits/1"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "corpus"


@pytest.fixture
def client(root):
    client = make_app(Store(root, SETS), "I agree.", None).test_client()
    client.post("/subjects", json={"name": "../<b>Zoé</b>", "attributes": {"age": "40", "notes": ""}, "consents": True})
    client.post("/subjects/1/digits")
    return client


def room():
    """Five seconds, with a burst of 0.1 RMS from 2 to 3, and the click of a key near each end."""
    chance, sound = np.random.default_rng(0), np.zeros(5 * RATE)
    sound[2 * RATE : 3 * RATE] = chance.normal(0, 0.1, RATE)
    for click in (0.4, 4.2):
        sound[int(click * RATE) :][:500] = chance.normal(0, 0.2, 500)
    return sound


def capture(folder, microphones=((0, 1, 1e-3),), sound=None, pictures=None):
    """Each microphone has the seconds by which it began late, its gain and its noise. The picture shows the time."""
    sound, chance = room() if sound is None else sound, np.random.default_rng(1)
    heard = [gain * sound + chance.normal(0, noise, len(sound)) for _, gain, noise in microphones]
    pictures = pictures or [np.full((48, 64, 3), 2 * frame, np.uint8) for frame in range(125)]
    film = write_video(folder / "film.mkv", pictures, samples=heard[0])
    late = [np.roll(own, -round(delay * RATE)) for own, (delay, *_) in zip(heard, microphones, strict=True)]
    samples = (np.transpose(late) * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2").tobytes()
    about = json.dumps({"rate": RATE, "labels": [f"mic {number}" for number in range(len(late))]})
    return {"film": (io.BytesIO(film.read_bytes()), "a"), "samples": (io.BytesIO(samples), "b"), "format": about}


def test_a_take_is_trimmed_and_every_microphone_is_put_in_step_with_the_video(client, root, tmp_path):
    microphones = (0.13, 1, 1e-3), (0.02, 0.5, 5e-3), (0.2, -1, 0.03), (0.17, 20, 1e-2)
    take = client.post(PROMPT, data=capture(tmp_path, microphones)).json["take"]
    assert take["kept"] == pytest.approx([1.25, 3.75], abs=0.02) and take["speech"] == pytest.approx(
        [0.75, 1.75], abs=0.02
    )
    assert [m["offset"] for m in take["microphones"]] == pytest.approx([0.13, 0.02, 0.2, 0.17], abs=1e-4)
    assert [m["snr"] for m in take["microphones"][:3]] == pytest.approx([40, 20, 10.5], abs=0.7)
    assert [m["level"] for m in take["microphones"][:2]] == pytest.approx([-20, -26], abs=0.3)
    assert [m["clipped"] for m in take["microphones"]] == pytest.approx([0, 0, 0, 0.62], abs=0.02)
    assert [warning.split(".")[0] for warning in take["warnings"]] == [
        "The face was not found throughout",
        "Microphone 4 clipped",
    ]
    truth = room()[round(take["kept"][0] * RATE) :]
    for number in range(1, 5):
        (utterance,) = read_recorded(root, "en", number).utterances
        samples = read_sound(utterance.audio).samples
        assert abs(np.corrcoef(samples, truth[: len(samples)])[0, 1]) > 0.85
    for frame in list(read_frames(utterance.path))[1:]:
        assert frame.grey().mean() / 50 == pytest.approx(take["kept"][0] + frame.time, abs=0.03)
    with pytest.raises(AvsrError, match="has no microphone 5, only 4"):
        read_recorded(root, "en", 5)


@pytest.mark.parametrize(
    ("microphone", "shift", "warning"),
    [((0, 0.02, 5e-5), 0, "too quiet"), ((0, 1, 0.025), 0, "a lot of noise"), ((0, 1, 1e-3), -1.9, "may be cut off")],
)
def test_a_poor_take_is_saved_with_a_warning(microphone, shift, warning, client, tmp_path):
    sound = np.roll(room(), round(shift * RATE))
    assert warning in client.post(PROMPT, data=capture(tmp_path, [microphone], sound)).json["take"]["warnings"][1]


def test_a_real_face_passes_unless_it_is_tilted(client, data, tmp_path):
    pictures = read_pictures(data / "grid/s1/bbaf2n.mp4")[:25] * 5
    assert client.post(PROMPT, data=capture(tmp_path, pictures=pictures)).json["take"]["warnings"] == []
    tilted = [np.array(Image.fromarray(picture).rotate(30)) for picture in pictures]
    assert "turned away" in client.post(PROMPT, data=capture(tmp_path, pictures=tilted)).json["take"]["warnings"][0]


def test_a_slow_or_frozen_camera_is_named(client, data, tmp_path):
    pictures = read_pictures(data / "grid/s1/bbaf2n.mp4")
    for repeats, rate in ((5, 5), (125, 0)):
        take = client.post(PROMPT, data=capture(tmp_path, pictures=[pictures[n // repeats] for n in range(125)])).json[
            "take"
        ]
        assert take["frame_rate"] == pytest.approx(rate, abs=3) and "too few for the lips" in take["warnings"][0]


def test_a_cough_hides_no_speech_and_a_breath_is_none(data):
    chance, sentence = np.random.default_rng(0), read_sound(data / "grid/s1/bbaf2n.mp4").samples[14000:35000]
    quiet, burst = chance.normal(0, 3e-4, 6 * RATE), np.pad(chance.normal(0, 1, 2400), (RATE, 5 * RATE - 2400))
    speech = np.pad(sentence / sentence.std() / 100, (3 * RATE, 3 * RATE - len(sentence)))
    assert find_speech(quiet + speech + burst / 4) == pytest.approx((1, 4.25), abs=0.12)
    assert find_speech(quiet + 10 * speech + burst / 200) == pytest.approx((3.05, 4.25), abs=0.12)
    assert find_speech(quiet * (np.arange(6 * RATE) > RATE)) is None


def test_changed_or_unrelated_microphones_are_named(client, tmp_path):
    client.post(PROMPT, data=capture(tmp_path))
    take = client.post(PROMPT, data=capture(tmp_path, [(0, 1, 1e-3), (0, 0, 0.02), (0.4, 1, 1e-3)])).json["take"]
    assert [(m["matched"], round(m["offset"], 3)) for m in take["microphones"]] == [(True, 0), (False, 0), (True, 0.4)]
    assert "not the microphones of the last" in take["warnings"][1] and "2 did not hear" in take["warnings"][2]


def test_a_page_of_another_corpus_cannot_write_to_this_one(client, root, tmp_path):
    assert client.post(f"{PROMPT}?of=another", data=capture(tmp_path)).status_code == 409
    assert not list(root.rglob("take.json"))
    (subject,) = client.get("/studio").json["subjects"]
    assert client.post(f"{PROMPT}?of={subject['identity']}", data=capture(tmp_path)).status_code == 200


@pytest.mark.parametrize(("yaw", "frontal"), [(0, True), (15, True), (-35, False), (50, False)])
def test_a_turned_head_is_not_frontal(yaw, frontal):
    head = np.array([[-32, 0, 0], [32, 0, 0], [0, 38, 30], [-26, 70, 5], [26, 70, 5]])  # millimetres
    across = head[:, 0] * np.cos(np.radians(yaw)) + head[:, 2] * np.sin(np.radians(yaw))
    assert is_frontal(Face(np.zeros(4), np.stack([across, head[:, 1]], 1))) == frontal


def test_redo_and_skip_choose_what_is_in_the_corpus_and_delete_nothing(client, root, tmp_path):
    prompts = client.post("/subjects/1/digits").json["prompts"]
    for number in (1, 1, 2, 3):
        client.post(f"/subjects/1/digits/{number}", data=capture(tmp_path))
    client.patch("/subjects/1/digits/2", json={"skipped": True})
    corpus = load_corpus(CorpusSettings(layout="recorded", path=root))
    assert [(u.id, u.speaker, " ".join(u.words), u.path.parent.name) for u in corpus.utterances] == [
        ("s1_digits_001", "s1", prompts[0], "take2"),
        ("s1_digits_003", "s1", prompts[2], "take1"),
    ]
    assert len(list(root.rglob("video.mp4"))) == 4
    subject = json.loads((root / "s1/subject.json").read_text())
    assert (subject["name"], subject["attributes"], subject["consent"]) == ("../<b>Zoé</b>", {"age": "40"}, "I agree.")


def test_free_speech_waits_for_its_transcript(client, root, tmp_path):
    assert client.post("/subjects/1/free").json["prompts"] == ["<i>Cats</i>"]
    client.post("/subjects/1/free/1", data=capture(tmp_path))
    with pytest.raises(AvsrError, match="no transcript yet"):
        read_recorded(root, "en", 1)
    client.patch("/subjects/1/free/1", json={"text": "I have 2 cats."})
    assert read_recorded(root, "en", 1).utterances[0].words == ("i", "have", "two", "cats")


def test_what_is_no_take_is_refused_and_leaves_nothing(client, root, tmp_path):
    before = set(root.rglob("*.*"))
    captures = {
        "No speech was heard": capture(tmp_path, sound=np.zeros(5 * RATE)),
        "no sound at all": capture(tmp_path, [(0, 0, 0)]),
        "cannot be read as media": capture(tmp_path) | {"film": (io.BytesIO(b"junk"), "a")},
        "A take must last": capture(tmp_path) | {"samples": (io.BytesIO(bytes(2 * RATE * 130)), "b")},
        "labels": capture(tmp_path, [(0, 1, 1e-3)] * 5),
    }
    for message, sent in captures.items():
        answer = client.post(PROMPT, data=sent)
        assert answer.status_code == 400 and message in answer.json["error"]
    assert client.post("/subjects", json={"name": "A", "attributes": {}, "consents": False}).status_code == 400
    assert client.post("/subjects", json={"name": "A" * 200_000}).status_code == 413
    assert (
        client.post(
            PROMPT,
            data={},
            environ_overrides={"CONTENT_LENGTH": str(10**9)},
            content_type="multipart/form-data; boundary=x",
        ).status_code
        == 413
    )
    for path in ("/subjects/2/digits", "/subjects/1/..", "/subjects/1/../1", "/subjects/1/digits/122"):
        assert client.post(path, data=capture(tmp_path)).status_code in (400, 404)
    assert set(root.rglob("*.*")) == before


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_hosts_and_origins_are_refused(headers, client, root):
    for answer in (client.get("/studio", headers=headers), client.post("/subjects/1/grid", headers=headers)):
        assert answer.status_code in (400, 403) and "Zo" not in answer.text
    assert not (root / "s1/grid").exists()
    assert client.post("/subjects/1/grid", headers={"Origin": "http://localhost"}).status_code == 200


def test_a_folder_in_use_or_of_another_kind_is_left_alone(client, root, tmp_path):
    assert "Another recorder is writing" in run("record", root, "--no-browser", "--port=0", fails=True).stderr
    with pytest.raises(AvsrError, match="is not a recorded corpus"):
        Store(tmp_path, SETS)
    (root / "corpus.json").write_text('{"format_version": 99}')
    with pytest.raises(AvsrError, match="format 99"):
        read_recorded(root, "en", 1)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_corpus_still_opens_whole(version, tmp_path):
    """These folders hold synthetic takes, and must never be remade."""
    root = shutil.copytree(ROOT / f"tests/released/corpus-{version}", tmp_path / "corpus")
    expected = json.loads((root / "expected.json").read_text())
    utterances = read_recorded(root, "en", 2).utterances
    assert {u.id: [" ".join(u.words), str(u.audio.relative_to(root))] for u in utterances} == expected
    assert all(read_sound(u.audio) and next(read_frames(u.path)) for u in utterances)
    client = make_app(Store(root, SETS), "", None).test_client()
    assert [(one["number"], one["name"]) for one in client.get("/studio").json["subjects"]] == [(1, "Zoé")]
    progress = client.post("/subjects/1/digits").json["progress"]
    assert [(one["attempt"], one["skipped"]) for one in progress[:3]] == [(2, False), (None, True), (None, False)]
