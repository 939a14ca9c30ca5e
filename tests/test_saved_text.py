"""Seeded properties of the text readers: any way of saving gives what was meant, and damage gives a plain error."""

import csv
import io
import random
import unicodedata

import kenlm
import pytest
from test_ngram import LN10, as_arpa, random_text, walk

from avsr import AvsrError
from avsr.corpus import Utterance
from avsr.corpus.manifest import read_manifest
from avsr.language.kneser_ney import estimate_ngram
from avsr.language.lexicon import read_lexicon
from avsr.language.sources import read_grammar
from avsr.settings import NGramSettings

pytestmark = pytest.mark.parametrize("chance", range(40), indirect=True)


@pytest.fixture
def chance(request):
    return random.Random(request.param)


def word(chance, letters="abcdeéñøz"):
    return "".join(chance.choices(letters, k=chance.randint(2, 7)))


def saved(chance, lines, path):
    """With any line ending, blank lines, and perhaps a byte-order mark."""
    spaced = [part for line in lines for part in [line] + [""] * (chance.random() < 0.2)]
    ending = chance.choice(["\n", "\r\n", "\r"])
    path.write_bytes((chance.choice(["", "\ufeff"]) + ending.join(spaced) + chance.choice(["", ending])).encode())
    return path


def as_table(chance, rows):
    """Python's csv module writes it."""
    quoting, text = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), io.StringIO()
    csv.writer(text, delimiter=chance.choice(",;\t"), quoting=quoting).writerows(rows)
    return text.getvalue().splitlines()


def manifest(chance, folder):
    meant, rows = [], []
    for number in range(chance.randint(1, 8)):
        name, words = f"a{word(chance, 'aé ,;()[]’')}{number}", [word(chance) for _ in range(chance.randrange(5))]
        meant.append(
            Utterance(name, folder / f"{name}.mp4", tuple(words), word(chance), chance.choice(["dev", "test"]))
        )
        text = unicodedata.normalize(chance.choice(["NFC", "NFD"]), chance.choice([" ", ", ", "; "]).join(words))
        cells = {"path": f"{name}.mp4", "text": text.capitalize(), "speaker": meant[-1].speaker, "notes": word(chance)}
        rows.append(cells | {"split": chance.choice([str.upper, str.lower])(meant[-1].split)})
    columns = chance.sample(list(rows[0]), len(rows[0]))
    header = [chance.choice([str.upper, str.title, str.lower])(name) for name in columns]
    return as_table(chance, [header, *([row[name] for name in columns] for row in rows)]), meant


def lexicon(chance):
    def way():
        return tuple(chance.choices(["AA", "B", "IY", "NG", "ʃ", "ɛ̃"], k=chance.randint(1, 5)))

    meant = {word(chance): list({way() for _ in range(chance.randint(1, 3))}) for _ in range(chance.randint(1, 9))}
    entries = [(spelling, rank, " ".join(way)) for spelling, ways in meant.items() for rank, way in enumerate(ways, 1)]
    styles = [
        [
            f"{spelling.upper()}{f'({rank})' * (rank > 1)}  {way.replace('AA', 'AA1')}"
            for spelling, rank, way in entries
        ],
        [f"{spelling} 0.{rank} {way}" for spelling, rank, way in entries],
        [f"{spelling}\t{way} " for spelling, _, way in entries],
        as_table(chance, [("Word", "Rank", "IPA", "Notes"), *((*entry, "check this") for entry in entries)]),
        as_table(chance, [("Word", "Pronunciation")] * chance.randrange(2) + [entry[::2] for entry in entries]),
    ]
    return chance.choice(styles), meant


def arpa(chance):
    return as_arpa(estimate_ngram(random_text(chance, 60), NGramSettings(order=chance.randint(2, 4))))


def test_a_manifest_reads_as_it_was_meant(chance, tmp_path):
    lines, meant = manifest(chance, tmp_path)
    assert read_manifest(saved(chance, lines, tmp_path / "m.csv")).utterances == meant


def test_a_lexicon_reads_as_it_was_meant(chance, tmp_path):
    lines, meant = lexicon(chance)
    assert read_lexicon(saved(chance, lines, tmp_path / "my.dict")) == meant


def test_an_arpa_file_scores_as_kenlm_scores_its_clean_copy(chance, tmp_path):
    (tmp_path / "clean.arpa").write_text(text := arpa(chance))
    lines = [
        line.replace("\t", chance.choice(["\t", " ", "  "])) + chance.choice(["", " "]) for line in text.split("\n")
    ]
    grammar = read_grammar(saved(chance, lines, tmp_path / "lm.txt"), "en", NGramSettings())
    peer = kenlm.Model(str(tmp_path / "clean.arpa"))
    for _ in range(20):
        words = chance.choices([word for word in grammar.words if word], k=chance.randrange(6))
        assert walk(grammar, words) == pytest.approx(peer.score(" ".join(words)) * LN10, abs=1e-3)


def test_damage_is_read_or_named_and_never_crashes(chance, tmp_path):
    readers = {
        "m.csv": ("\n".join(manifest(chance, tmp_path)[0]), read_manifest),
        "my.dict": ("\n".join(lexicon(chance)[0]), read_lexicon),
        "lm.arpa": (arpa(chance), lambda path: read_grammar(path, "en", NGramSettings())),
    }
    for name, (text, read) in readers.items():
        for _ in range(15):
            damaged = bytearray(text.encode())
            for place in chance.choices(range(len(damaged)), k=chance.randint(1, 4)):
                junk = chance.choice([b"", b'"', b"\n", b",", b"\t", b"\0", b"\xff", b"nan ", b"-inf", b"\\2-grams:\n"])
                damaged[place : place + chance.choice([0, 1, 5, 60])] = junk
            (tmp_path / name).write_bytes(damaged)
            try:
                read(tmp_path / name)
            except AvsrError as error:
                assert name in str(error)
