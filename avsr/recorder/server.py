"""The recorder's web application."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from flask import Flask, Response, abort, request, send_from_directory
from pydantic import Field, StringConstraints, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from avsr.corpus import Utterance
from avsr.corpus.recorded import VIDEO_FILE, sound_file
from avsr.errors import AvsrError
from avsr.files import MEGABYTE
from avsr.recognizer import Recognizer
from avsr.recorder.store import Store, Subject
from avsr.recorder.takes import MARGIN, MAX_MICROPHONES, MAX_SECONDS, Capture, make_take
from avsr.settings import Fusion, Record
from avsr.transcript import joined

MAX_UPLOAD = 200 * MEGABYTE
MAX_JSON = MEGABYTE // 10
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
PROMPT = "/subjects/<int:subject>/<name>/<int:number>"
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]


class _NewSubject(Record):
    name: Annotated[Line, Field(min_length=1)]
    attributes: Annotated[dict[Line, Line], Field(max_length=20)]
    consents: Literal[True]


class _Change(Record):
    text: Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)] | None = None
    skipped: bool | None = None


class _Format(Record):
    rate: Literal[16_000, 22_050, 24_000, 32_000, 44_100, 48_000]
    labels: Annotated[list[Line], Field(min_length=1, max_length=MAX_MICROPHONES)]


def make_app(store: Store, consent: str, recognizer: Recognizer | None) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config.update(MAX_CONTENT_LENGTH=MAX_UPLOAD, TRUSTED_HOSTS=["localhost", "127.0.0.1"])
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.before_request(_refuse_strangers)
    app.after_request(_with_headers)
    for kind in (AvsrError, ValidationError, HTTPException, OSError):
        app.register_error_handler(kind, _explain)

    @app.before_request
    def refuse_another_corpus() -> None:
        """A page may outlive its server, and meet one with another folder on the same port."""
        subject = store.subject((request.view_args or {}).get("subject", 0))
        if request.args.get("of") not in (None, subject and subject.identity):
            abort(409, "The recorder now has another folder. Start it on the earlier one, or load this page again.")

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/studio")
    def studio() -> dict[str, Any]:
        limits = {"margin": MARGIN, "maxSeconds": MAX_SECONDS, "maxMicrophones": MAX_MICROPHONES}
        subjects = [_described(*pair) for pair in store.subjects().items()]
        return limits | {"subjects": subjects, "sets": store.titles(), "consent": consent, "model": bool(recognizer)}

    @app.post("/subjects")
    def add_subject() -> dict[str, Any]:
        new = _NewSubject.model_validate(request.json)
        return _described(*store.add_subject(new.name, {key: v for key, v in new.attributes.items() if v}, consent))

    @app.post("/subjects/<int:subject>/<name>")
    def begin(subject: int, name: str) -> dict[str, Any]:
        store.begin(subject, name)
        script = store.script(subject, name)
        prompts = (store.prompt(subject, name, number + 1) for number in range(len(script.prompts)))
        return script.model_dump() | {"progress": [store.progress(prompt).model_dump() for prompt in prompts]}

    @app.post(PROMPT)
    def add_take(**place: Any) -> dict[str, Any]:
        prompt = store.prompt(**place)
        with _uploaded() as capture:
            store.add_take(prompt, capture)
        return store.progress(prompt).model_dump()

    @app.patch(PROMPT)
    def change(**place: Any) -> dict[str, Any]:
        prompt, wanted = store.prompt(**place), _Change.model_validate(request.json)
        if wanted.text is not None:
            store.set_text(prompt, wanted.text)
        if wanted.skipped is not None:
            store.skip(prompt, wanted.skipped)
        return store.progress(prompt).model_dump()

    @app.get(f"{PROMPT}/<int:attempt>.mp4")
    def replay(attempt: int, **place: Any) -> Response:
        return send_from_directory(store.prompt(**place), f"take{attempt}/{VIDEO_FILE}")

    @app.post("/try")
    def try_it() -> dict[str, Any]:
        if recognizer is None:
            raise AvsrError("There is no model to try. Start `avsr record` with --model.")
        with _uploaded() as capture:
            take = make_take(capture, None, capture.film.parent)
            return {"take": take.model_dump(), "words": _words_by_stream(recognizer, capture.film.parent)}

    return app


def _described(number: int, subject: Subject) -> dict[str, Any]:
    return {"number": number, "name": subject.name, "identity": subject.identity}


def _refuse_strangers() -> None:
    """A link on another site may open the page, and do no more."""
    opening = request.path == "/" and request.method == "GET"
    foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none") and not opening
    if foreign or request.origin not in (None, f"http://{request.host}"):
        abort(403, "Only the recorder's own page may ask this.")
    if request.is_json:
        request.max_content_length = MAX_JSON


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response


def _explain(error: Exception) -> tuple[dict[str, str], int]:
    match error:
        case RequestEntityTooLarge():
            return {"error": f"That is past the limit of {(request.max_content_length or 0) / MEGABYTE:g} MB."}, 413
        case HTTPException():
            return {"error": error.description or error.name}, error.code or 400
        case ValidationError():
            problem = error.errors()[0]
            return {"error": ": ".join([*map(str, problem["loc"][:1]), problem["msg"]]) + "."}, 400
        case OSError():
            return {"error": f"The recorder cannot write to its disk: {error.strerror}."}, 507
    return {"error": str(error)}, 400


@contextmanager
def _uploaded() -> Iterator[Capture]:
    """With its film in a temporary folder."""
    about, content = _Format.model_validate_json(request.form["format"]), request.files["samples"].read()
    frames, rest = divmod(len(content), 2 * len(about.labels))
    if rest or not 0.1 <= frames / about.rate <= MAX_SECONDS + 5:
        raise AvsrError(f"A take must last from a moment to {MAX_SECONDS} seconds. Record it again.")
    samples = np.frombuffer(content, "<i2").reshape(frames, -1).T.astype(np.float32, order="C") / 2**15
    with tempfile.TemporaryDirectory() as folder:
        request.files["film"].save(film := Path(folder, "capture"))
        yield Capture(film, samples, about.rate, about.labels)


def _words_by_stream(recognizer: Recognizer, take: Path) -> dict[str, str | None]:
    """None where the model or the take lacks the stream. Nothing is kept, even in the cache."""
    utterance, modes = Utterance("", take / VIDEO_FILE, audio=sound_file(take, 1)), recognizer.model.modes
    batches = list(replace(recognizer, cache=take).score([utterance], modes, mouth_only=False))
    words: dict[str, str | None] = dict.fromkeys(("audio", "video", "auto"))
    for mode in ("audio", "video", "auto") if "video" in modes else ("audio",):
        (found,) = joined(piece for scores in batches for piece in recognizer.decode(scores, Fusion(mode=mode)))
        words[mode] = None if found.error else found.text
    return words
