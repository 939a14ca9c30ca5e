"""Back-off n-gram models: read from ARPA files or estimated from sentences, then written out as a grammar."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import Self

from avsr.errors import AvsrError
from avsr.files import read_text
from avsr.language.grammar import Grammar, Step
from avsr.language.text import normalise_word

BEGIN, END, UNKNOWN = "<s>", "</s>", "<unk>"
DISCOUNT = 0.75
MAX_STEPS = 250_000  # 500 words after each of 500 histories
Words = tuple[str, ...]


@dataclass(frozen=True)
class NGram:
    """Natural logarithms throughout."""

    probabilities: dict[Words, float]
    backoffs: dict[Words, float]

    @classmethod
    def read_arpa(cls, path: Path) -> Self:
        probabilities: dict[Words, float] = {}
        backoffs: dict[Words, float] = {}
        order = 0
        lines = enumerate(map(str.strip, read_text(path).splitlines()), start=1)
        for number, line in dropwhile(lambda numbered: numbered[1] != "\\data\\", lines):  # any text may come first
            if heading := re.fullmatch(r"\\(\d+)-grams:", line):
                order = int(heading[1])
            elif order and line == "\\end\\" and (END,) in probabilities:
                return cls(probabilities, backoffs)
            elif order and line and line != "\\end\\":
                try:
                    words, probability, backoff = _parse_entry(line.split(), order)
                except ValueError:
                    raise AvsrError(f"{path}, line {number}: this is not a {order}-gram. Mend the line.") from None
                probabilities[words] = probability
                if backoff:
                    backoffs[words] = backoff
        raise AvsrError(
            f"{path} is not a whole ARPA file: it needs \\data\\, a 1-gram {END} and \\end\\. Make it again."
        )

    @classmethod
    def estimate_bigram(cls, sentences: Iterable[Sequence[str]]) -> Self:
        """Interpolated Kneser-Ney, so that any word may follow any other."""
        pairs = Counter(pair for words in sentences for pair in pairwise([BEGIN, *words, END]))
        totals = Counter(first for first, _ in pairs.elements())
        followers, leaders = Counter(first for first, _ in pairs), Counter(second for _, second in pairs)
        spare = {word: DISCOUNT * followers[word] / total for word, total in totals.items()}
        probabilities: dict[Words, float] = {(word,): count / len(pairs) for word, count in leaders.items()}
        for (first, second), count in pairs.items():
            probabilities[first, second] = (count - DISCOUNT) / totals[first] + spare[first] * probabilities[second,]
        return cls(
            {words: math.log(probability) for words, probability in probabilities.items()},
            {(word,): math.log(share) for word, share in spare.items()},
        )

    @property
    def words(self) -> list[str]:
        return sorted({words[0] for words in self.probabilities if len(words) == 1} - {BEGIN, END, UNKNOWN})

    def log_probability(self, history: Words, word: str) -> float:
        if not history or (*history, word) in self.probabilities:
            return self.probabilities[*history, word]
        return self.backoffs.get(history, 0.0) + self.log_probability(history[1:], word)

    def grammar(self, words: Collection[str]) -> Grammar:
        """Every one of `words` after every history that matters, with back-off worked out exactly."""
        matter = {ngram[:-1] for ngram in self.probabilities} | self.backoffs.keys()
        states: dict[Words, int] = {}
        histories: list[Words] = []

        def state_after(history: Words) -> int:
            while history not in matter:
                history = history[1:]
            if history not in states:
                states[history] = len(histories)
                histories.append(history)
            return states[history]

        state_after((BEGIN,))
        steps = []
        for state, history in enumerate(histories):  # grows as we go
            steps += [Step(state, state_after((*history, w)), w, self.log_probability(history, w)) for w in words]
            if len(histories) * len(words) > MAX_STEPS:
                raise AvsrError(
                    f"A language model of {len(words):,} words is too large for exact search: its words times its "
                    f"histories may be at most {MAX_STEPS:,}. Give lm= a smaller vocabulary or a lower order."
                )
        finals = {state: self.log_probability(history, END) for history, state in states.items()}
        return Grammar(steps=tuple(steps), finals=finals)


def _parse_entry(fields: list[str], order: int) -> tuple[Words, float, float]:
    probability, backoff = map(float, [fields[0], *(fields[order + 1 :] or ["0"])])
    if len(fields) <= order or math.isnan(probability + backoff):
        raise ValueError
    return tuple(map(normalise_word, fields[1 : order + 1])), probability * math.log(10), backoff * math.log(10)
