"""`avsr record`."""

import argparse
import logging
import webbrowser
from pathlib import Path
from typing import get_args

lazy from waitress.server import create_server

from avsr.cli.console import plain_errors, show_notes
from avsr.errors import AvsrError
from avsr.files import read_text
from avsr.settings import LanguageCode
lazy from avsr.recognizer import Recognizer
lazy from avsr.recorder.prompts import prompt_sets
lazy from avsr.recorder.server import MAX_UPLOAD, make_app
lazy from avsr.recorder.store import Store

CONSENT = (
    "I agree that my face and voice are recorded, kept by whoever runs this recorder, and used to build and test "
    "speech recognisers. I may stop at any time, and ask for my recordings to be deleted."
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Record a corpus in the browser. Run it again to resume.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("recordings"), help="(default: %(default)s)")
    parser.add_argument("--text", type=Path, help="a file of sentences, to choose prompts from")
    parser.add_argument("--language", choices=get_args(LanguageCode), default="en", help="of --text (default: en)")
    parser.add_argument("--topic", action="append", default=[], help="for free speech; give it once for each")
    parser.add_argument("--consent", type=Path, help="a file with the words that each subject agrees to")
    parser.add_argument("--model", type=Path, help="the `model` folder of a training run, to try out")
    parser.add_argument("--port", type=int, default=8765, help="0 takes any that is free (default: %(default)s)")
    parser.add_argument("--no-browser", action="store_true", help="print the address, and do not open it")
    arguments = parser.parse_args()
    show_notes()
    with plain_errors():
        _serve(arguments)


def _serve(arguments: argparse.Namespace) -> None:
    if not (consent := read_text(arguments.consent).strip() if arguments.consent else CONSENT):
        raise AvsrError(f"{arguments.consent} is empty. Write in it what each subject agrees to.")
    recognizer = Recognizer.load(arguments.model) if arguments.model else None
    store = Store(arguments.folder, prompt_sets(arguments.text, arguments.topic, arguments.language))
    app = make_app(store, consent, recognizer)
    try:
        server = create_server(app, host="127.0.0.1", port=arguments.port, max_request_body_size=MAX_UPLOAD)
    except (OSError, ValueError) as error:
        raise AvsrError(f"Port {arguments.port} cannot be used: {error}. Choose another --port.") from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    address = f"http://127.0.0.1:{server.effective_port}/"  # type: ignore[union-attr]
    print(f"Recording to {arguments.folder}. Open {address} and press Ctrl+C here when you are done.", flush=True)
    if not arguments.no_browser:
        webbrowser.open(address)
    server.run()
