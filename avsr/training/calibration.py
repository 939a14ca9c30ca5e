"""Learning, on dev, how a word's support turns into the probability that it is right."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from avsr.model.modes import Point
from avsr.model.scores import Scores
from avsr.model.system import Model
from avsr.scoring import Sentence, right_words

PRIOR = (3.0, 0.3, 0.3)  # the bias and weights that a dev set with no errors stays near


class Calibration:
    """Logistic regression."""

    def __init__(self) -> None:
        self.support: list[Tensor] = []
        self.right: list[bool] = []

    def add(self, model: Model, scores: Iterable[Scores], references: Sequence[Sentence], point: Point) -> None:
        hypotheses = []
        for batch in scores:
            found = model.decoder.search(model.terms(batch, point.mode), point)
            self.support.append(found.support().cpu())
            hypotheses += found.sentences
        self.right += right_words(references, hypotheses)

    def fit(self) -> tuple[float, float, float]:
        inputs = torch.nn.functional.pad(torch.cat(self.support).double(), (1, 0), value=1.0)
        prior, right = inputs.new_tensor(PRIOR), inputs.new_tensor(self.right)
        weights = prior.clone().requires_grad_()
        optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

        def cost() -> Tensor:
            optimizer.zero_grad()
            loss = torch.nn.functional.binary_cross_entropy_with_logits(inputs @ weights, right, reduction="sum")
            loss = loss + (weights - prior).square().sum() / 2
            loss.backward()
            return loss

        optimizer.step(cost)
        bias, mean, worst = weights.tolist()
        return bias, mean, worst
