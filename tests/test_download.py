import hashlib
import io
import json
import random
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from avsr import AvsrError
from avsr.cli import main
from avsr.corpus.download import download_speaker

CLIP = random.Random(0).randbytes(400_000)


class Zenodo(BaseHTTPRequestHandler):
    def do_GET(self):
        server, status = self.server, 200
        if self.path == "/record":
            entry = {"key": "s2.zip", "size": len(server.archive), "checksum": f"md5:{server.checksum}"}
            body = json.dumps({"files": [entry | {"links": {"self": f"{server.record}/s2"}}]}).encode()
        else:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            server.starts.append(start)
            status, body = (206, server.archive[start:]) if server.resumes else (200, server.archive)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("s2/bbaf2n.mpg", CLIP)
        zipped.writestr("__MACOSX/s2/._bbaf2n.mpg", "junk")
    with HTTPServer(("127.0.0.1", 0), Zenodo) as server:
        server.archive, server.starts, server.resumes, server.cut_at = archive.getvalue(), [], True, None
        server.checksum = hashlib.md5(server.archive).hexdigest()
        server.record = f"http://127.0.0.1:{server.server_port}/record"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_leaves_just_the_clips(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["avsr", "download", "s2", "--to", str(tmp_path), "--record", server.record])
    main()
    assert files_in(tmp_path) == {"s2/bbaf2n.mpg": CLIP}
    assert "CC BY 4.0" in capsys.readouterr().out


@pytest.mark.parametrize("resumes", [True, False])
def test_an_interrupted_download_goes_on(resumes, server, tmp_path):
    server.cut_at, server.resumes = 300_000, resumes
    with pytest.raises(AvsrError, match="Run the same command"):
        download_speaker("s2", tmp_path, server.record)
    server.cut_at = None
    assert download_speaker("s2", tmp_path, server.record) == 1
    assert server.starts[1] > 200_000
    assert files_in(tmp_path) == {"s2/bbaf2n.mpg": CLIP}


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    server.checksum = "0" * 32
    with pytest.raises(AvsrError, match="wrong checksum"):
        download_speaker("s2", tmp_path, server.record)
    assert files_in(tmp_path) == {}


def test_a_speaker_without_video_is_named(server, tmp_path):
    with pytest.raises(AvsrError, match=r"no video of 's21'\. Choose from s2"):
        download_speaker("s21", tmp_path, server.record)
