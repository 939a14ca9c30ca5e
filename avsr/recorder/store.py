"""Writing a recorded corpus, so that what is reported as saved is on the disk."""

import hashlib
import json
import os
import random
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path

from avsr.corpus import recorded
from avsr.corpus.recorded import CORPUS_FILE, TAKE_FILE, Take, is_skipped, last_takes, numbered, read_saved, skip_marker
from avsr.errors import AvsrError
from avsr.files import hold, remove_twins, temporary_twin
from avsr.language.text import split_words
from avsr.recorder.prompts import PromptSet
from avsr.recorder.takes import Capture, make_take, now
from avsr.settings import Record

SUBJECT_FILE, SCRIPT_FILE = "subject.json", "script.json"


class Subject(Record):
    name: str
    attributes: dict[str, str]
    consent: str  # the words that were agreed to
    consented: str  # when, in ISO 8601

    @property
    def identity(self) -> str:
        """Tells this subject from one with the same number in another corpus."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]


class Script(Record):
    """One subject's prompts from one set. They are kept, so that they stay the same whatever the options become."""

    title: str
    spoken: bool
    prompts: tuple[str, ...]


class Progress(Record):
    """Of one prompt."""

    attempt: int | None
    take: Take | None
    skipped: bool


class Store:
    """Subjects and prompts are counted from 1. Only numbers and the names of sets ever become paths."""

    def __init__(self, root: Path, sets: Mapping[str, PromptSet]) -> None:
        self.root, self.sets, self._writing = root.absolute(), sets, threading.RLock()
        if not (root.exists() and any(not path.name.startswith(".") for path in root.iterdir())):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds people's faces
            self._save(self.root / CORPUS_FILE, json.dumps({"format_version": recorded.FORMAT_VERSION}))
        recorded.check_version(root)
        self._held = hold(root, f"Another recorder is writing to {root}. Use its page, or stop it.")
        remove_twins(root.rglob(".*"))

    def subjects(self) -> dict[int, Subject]:
        return {number: subject for number in numbered(self.root, "s") if (subject := self.subject(number))}

    def subject(self, number: int) -> Subject | None:
        file = self.root / f"s{number}" / SUBJECT_FILE
        return read_saved(file, Subject) if file.exists() else None

    def add_subject(self, name: str, attributes: dict[str, str], consent: str) -> tuple[int, Subject]:
        subject = Subject(name=name, attributes=attributes, consent=consent, consented=now())
        with self._writing:
            number = max(numbered(self.root, "s"), default=0) + 1
            self._save(self.root / f"s{number}" / SUBJECT_FILE, subject.model_dump_json(indent=2))
        return number, subject

    def titles(self) -> dict[str, str]:
        """Of the sets on offer, and of any that were begun with other options."""
        begun = {file.parent.name: file for file in self.root.glob(f"s*/*/{SCRIPT_FILE}")}
        others = {name: read_saved(file, Script).title for name, file in begun.items() if name not in self.sets}
        return {name: offered.title for name, offered in self.sets.items()} | others

    def begin(self, subject: int, name: str) -> None:
        if name not in self.titles() or not self.subject(subject):
            raise AvsrError("There is no such subject or set of prompts. Load the page again.")
        with self._writing:
            if (file := self.root / f"s{subject}" / name / SCRIPT_FILE).exists():
                return
            if name not in self.sets:
                raise AvsrError("This subject has not begun those sentences. Start `avsr record` with --text.")
            title, prompts, spoken = self.sets[name]
            script = Script(title=title, spoken=spoken, prompts=tuple(prompts(random.Random(f"{subject} {name}"))))
            self._save(file, script.model_dump_json(indent=2))

    def script(self, subject: int, name: str) -> Script:
        if not (name.isalnum() and (file := self.root / f"s{subject}" / name / SCRIPT_FILE).is_file()):
            raise AvsrError("This subject has not begun those prompts. Load the page again.")
        return read_saved(file, Script)

    def prompt(self, subject: int, name: str, number: int) -> Path:
        """Its folder."""
        if not 1 <= number <= len(self.script(subject, name).prompts):
            raise AvsrError(f"There is no prompt {number}. Load the page again.")
        return self.root / f"s{subject}" / name / f"{number:03}"

    def progress(self, prompt: Path) -> Progress:
        takes = numbered(prompt, "take")
        take = read_saved(takes[max(takes)] / TAKE_FILE, Take) if takes else None
        return Progress(attempt=max(takes, default=None), take=take, skipped=is_skipped(prompt))

    def add_take(self, prompt: Path, capture: Capture) -> None:
        """Earlier takes of the prompt stay on the disk."""
        script, draft = read_saved(prompt.parent / SCRIPT_FILE, Script), temporary_twin(prompt / "take")
        last = max(last_takes(prompt.parents[1], "*"), key=os.path.getmtime, default=None)
        previous = read_saved(last / TAKE_FILE, Take) if last else None
        try:
            draft.mkdir()
            take = make_take(capture, script.prompts[int(prompt.name) - 1] if script.spoken else None, draft, previous)
            (draft / TAKE_FILE).write_bytes(take.model_dump_json(indent=2).encode())
            with self._writing:
                self._commit(draft, prompt / f"take{max(numbered(prompt, 'take'), default=0) + 1}")
                self.skip(prompt, False)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def set_text(self, prompt: Path, text: str) -> None:
        if not split_words(text):
            raise AvsrError("The transcript has no words. Type what was said, or skip this prompt.")
        with self._writing:
            if not (last := self.progress(prompt)).take:
                raise AvsrError("This prompt has no take to transcribe. Record it first.")
            revised = last.take.model_copy(update={"text": text})
            self._save(prompt / f"take{last.attempt}" / TAKE_FILE, revised.model_dump_json(indent=2))

    def skip(self, prompt: Path, skipped: bool) -> None:
        if skipped:
            self._save(skip_marker(prompt), "")
        elif is_skipped(prompt):
            skip_marker(prompt).unlink()
            _flush(prompt)

    def _save(self, file: Path, text: str) -> None:
        (draft := temporary_twin(file)).write_bytes(text.encode())
        self._commit(draft, file)

    def _commit(self, draft: Path, path: Path) -> None:
        """In an order that a power cut cannot spoil."""
        for written in (*draft.glob("*"), draft):
            _flush(written)
        draft.replace(path)
        for folder in (folder for folder in path.parents if folder.is_relative_to(self.root)):
            _flush(folder)


def _flush(path: Path) -> None:
    if os.name == "posix" or path.is_file():  # Windows cannot open a folder
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
