"""Reading ARPA files."""

import math
import re
from array import array
from itertools import dropwhile

import numpy as np

from avsr.errors import AvsrError
from avsr.language.ngram import ABSENT, BEGIN, END, NGram
from avsr.language.text import fold

_FIELD = re.compile(r"[^ \t]+")  # a word may hold any other kind of space
_Section = tuple[np.ndarray, np.ndarray]  # [count, n] words, and [count, 2] log probabilities and back-offs


def parse_arpa(text: str, name: str) -> NGram:
    """Words that differ only in case or Unicode form are one word."""
    numbers: dict[str, int] = {}  # as written
    words: dict[str, int] = {}
    sections: list[tuple[array[int], array[float]]] = []
    promised: list[int] = []
    lines = enumerate(map(str.strip, text.split("\n")), start=1)
    for number, line in dropwhile(lambda numbered: numbered[1] != "\\data\\", lines):  # any text may come first
        if line == "\\end\\" and END in words:
            _check_counts([len(weights) // 2 for _, weights in sections], promised, name)
            return _assemble(words, sections)
        if line == f"\\{len(sections) + 1}-grams:":
            sections.append((array("i"), array("d")))
        elif not sections:
            promised += map(int, re.findall(r"^ngram\s+\d+\s*=\s*(\d+)$", line))
        elif line and line != "\\end\\":
            fields, order = line.split() if line.isascii() else _FIELD.findall(line), len(sections)
            try:
                probability, backoff = map(float, [fields[0], *(fields[order + 1 :] or ["0"])])
                if len(fields) <= order or not probability + backoff < math.inf:
                    raise ValueError
                if order == 1:
                    numbers[fields[1]] = words.setdefault(fold(fields[1]), len(words))
                sections[-1][0].extend([numbers[word] for word in fields[1 : order + 1]])
            except ValueError:
                raise AvsrError(f"{name}, line {number}: this is not a {order}-gram. Mend the line.") from None
            except KeyError as error:
                raise AvsrError(f"{name}, line {number}: {error} has no 1-gram. Make the file again.") from None
            sections[-1][1].extend((probability, backoff))
    raise AvsrError(f"{name} is not a whole ARPA file: it needs \\data\\, a 1-gram {END} and \\end\\. Make it again.")


def _check_counts(found: list[int], promised: list[int], name: str) -> None:
    for order, wanted in enumerate(promised, start=1):
        if (count := found[order - 1] if order <= len(found) else 0) < wanted:
            raise AvsrError(f"{name} has {count:,} of the {wanted:,} {order}-grams that it announces. Make it again.")


def _assemble(words: dict[str, int], read: list[tuple[array[int], array[float]]]) -> NGram:
    sections: list[_Section] = [
        (np.array(grams).reshape(-1, order), np.array(weights).reshape(-1, 2) * math.log(10))
        for order, (grams, weights) in enumerate(read, start=1)
    ]
    if BEGIN not in words:
        sections[0] = _joined(
            sections[0], (np.array([[words.setdefault(BEGIN, len(words))]]), np.array([[-np.inf, 0]]))
        )
    model = NGram(tuple(words), [])
    while len(model.orders) < len(sections):
        grams, weights = sections[len(model.orders)]
        lacking = np.unique(grams[model.find(grams[:, :-1]) == ABSENT, :-1], axis=0) if model.orders else grams[:0]
        if len(lacking):  # some tools prune an n-gram and keep those that go on from it
            implied = np.column_stack([model.log_probabilities(lacking), np.zeros(len(lacking))])
            model.orders.pop()
            sections[len(model.orders)] = _joined(sections[len(model.orders)], (lacking, implied))
        else:
            model.add_order(grams, *weights.T)
    return model


def _joined(first: _Section, second: _Section) -> _Section:
    return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]])
