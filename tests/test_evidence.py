from itertools import combinations, product

import numpy as np
import pytest
import torch
from pyds import MassFunction
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel

from avsr.evidence import (
    Ballooning,
    BayesianMass,
    ClassStatistics,
    Conjunction,
    ConsonantMass,
    Discounting,
    DiscriminantProjection,
    FullConsonantMass,
    PairwiseHeads,
    PlausibilityFusion,
    RBFMap,
    Reliability,
    StateHead,
    Voting,
)

CLASSES = 5
MASKS = torch.tensor(list(product([False, True], repeat=CLASSES)))
SUBSETS = [frozenset(mask.nonzero()[:, 0].tolist()) for mask in MASKS]


@pytest.fixture(params=range(5))
def likelihoods(request):
    return torch.rand(CLASSES, dtype=torch.float64, generator=torch.Generator().manual_seed(request.param)) + 0.01


def reference_bayesian(likelihoods):
    return MassFunction({(index,): value for index, value in enumerate(likelihoods.tolist())}).normalize()


def reference_consonant(likelihoods):
    """Shafer's consonant function, with every class but the best as possible as the second best."""
    second = sorted(likelihoods.tolist())[-2]
    possibility = {index: max(p, second) / likelihoods.max().item() for index, p in enumerate(likelihoods.tolist())}
    return MassFunction.from_possibility(possibility)


MASSES = pytest.mark.parametrize(
    ("mass", "reference"), [(BayesianMass(), reference_bayesian), (ConsonantMass(), reference_consonant)]
)


@MASSES
def test_mass_belief_and_plausibility_on_the_whole_power_set(mass, reference, likelihoods):
    ours, theirs = mass(likelihoods), reference(likelihoods)
    masses = {frozenset([index]): value for index, value in enumerate(ours.singletons.tolist())}
    masses[SUBSETS[-1]] = ours.ignorance.item()
    assert [masses.get(subset, 0) for subset in SUBSETS] == pytest.approx([theirs[subset] for subset in SUBSETS])
    assert ours.plausibility(MASKS).tolist() == pytest.approx([theirs.pl(subset) for subset in SUBSETS])
    assert ours.belief(MASKS).tolist() == pytest.approx([theirs.bel(subset) for subset in SUBSETS])


@MASSES
@pytest.mark.parametrize("reliability", [1.0, 0.7, 0.0])
def test_discounting_ballooning_and_fusion_equal_dempsters_rule(mass, reference, reliability, likelihoods):
    """Seven phonemes, two of them untrained, and a frame of nine states."""
    trained, phoneme_of_state = [0, 2, 3, 5, 6], [0, 0, 1, 2, 3, 4, 5, 6, 6]
    video = MassFunction({tuple(range(9)): 1 - reliability})
    for focal, value in reference(likelihoods).items():
        phonemes = {trained[index] for index in focal} | {1, 4}
        video[[state for state in range(9) if phoneme_of_state[state] in phonemes]] += reliability * value
    audio = torch.rand(9, dtype=torch.float64, generator=torch.Generator().manual_seed(9)).softmax(0)
    combined = reference_bayesian(audio).combine_conjunctive(video, normalization=False)

    plausibility = Discounting(reliability)(mass(likelihoods).plausibility())
    plausibility = Ballooning(torch.tensor([phoneme in trained for phoneme in range(7)]))(plausibility)
    fused = PlausibilityFusion(torch.tensor(phoneme_of_state))(audio.log(), plausibility).exp()

    assert fused.tolist() == pytest.approx([combined[(state,)] for state in range(9)])
    assert all(len(focal) <= 1 for focal in combined.focal())


def test_a_tie_for_first_place_is_vacuous():
    assert ConsonantMass()(torch.tensor([3.0, 3.0, 1.0])).plausibility().tolist() == [1, 1, 1]


def test_neutral_ballooning_does_not_favour_the_untrained():
    extended = Ballooning(torch.tensor([False, True, True]), neutral=True)(torch.tensor([0.25, 0.75]))
    assert extended.tolist() == [0.5, 0.25, 0.75]


def test_weights_are_exponents_and_may_vary_by_frame(device):
    fusion = PlausibilityFusion(torch.tensor([1, 0]), lambda_a=2, lambda_v=3).to(device)
    audio, video = torch.tensor([[[0.5, 0.25]] * 2, [[1.0, 0.5]] * 2], device=device)
    assert fusion(audio.log(), video).exp()[0].tolist() == pytest.approx([0.5**2 * 0.5**3, 0.25**2])
    by_frame = fusion(audio.log(), video, 1.0, torch.tensor([[0.0], [1.0]], device=device)).exp()
    assert by_frame.flatten().tolist() == pytest.approx([0.5, 0.25, 0.25, 0.25])


def labelled_points(sizes):
    labels = torch.repeat_interleave(torch.tensor(sizes))
    generator = torch.Generator().manual_seed(0)
    centres = torch.randn(len(sizes), 4, dtype=torch.float64, generator=generator)
    return centres[labels] + torch.randn(len(labels), 4, dtype=torch.float64, generator=generator), labels


def test_heads_equal_exact_kernel_fisher_when_every_point_is_a_landmark(device):
    points, labels = labelled_points([12, 20, 9])
    queries, ridge = labelled_points([5, 5, 5])[0] + 0.3, 1e-3
    kernel = RBFMap.fit(points.to(device))
    statistics = ClassStatistics(3, len(points)).to(device)
    for part in torch.arange(len(points)).chunk(3):
        statistics.accumulate(kernel(points[part].to(device)), labels[part].to(device))
    margins = PairwiseHeads.fit(statistics, ridge, torch.float64)(kernel(queries.to(device))).detach().cpu()

    # The dual problem of Mika et al., on the Gram matrix, with the norm in feature space as the penalty.
    gamma = 1 / torch.cdist(points, points).square().mean().item()
    gram = rbf_kernel(points, gamma=gamma)
    for column, pair in enumerate(combinations(range(3), 2)):
        first, second = (gram[labels.numpy() == label] for label in pair)
        within = (np.cov(first.T, bias=True) + np.cov(second.T, bias=True)) / 2
        alpha = np.linalg.solve(within + ridge * gram, first.mean(0) - second.mean(0))
        expected = (rbf_kernel(queries, points, gamma=gamma) - (first.mean(0) + second.mean(0)) / 2) @ alpha
        np.testing.assert_allclose(margins[:, column], expected, atol=1e-5)


def test_repeated_landmarks_do_no_harm():
    points = labelled_points([6])[0].float().repeat(3, 1)
    kernel = RBFMap.fit(points)
    expected = rbf_kernel(points, gamma=kernel.gamma.item())
    np.testing.assert_allclose(kernel(points) @ kernel(points).T, expected, atol=1e-4)


def test_projection_equals_scikit_learns_lda():
    points, labels = labelled_points([30] * 4)
    statistics = ClassStatistics(4, 4)
    statistics.accumulate(points, labels)
    ours = DiscriminantProjection.fit(statistics, 10, 1e-12, torch.float64)(points).detach().numpy()
    theirs = LinearDiscriminantAnalysis().fit_transform(points.numpy(), labels.numpy())
    np.testing.assert_allclose(abs(ours / ours.std(0)), abs(theirs / theirs.std(0)), atol=1e-6)


def test_a_class_without_examples_is_named():
    with pytest.raises(ValueError, match=r"\[0, 1\] have no examples"):
        PairwiseHeads.fit(ClassStatistics(2, 3))


@pytest.mark.parametrize("soft", [False, True])
def test_votes_equal_a_count_over_pairs(soft, device):
    margins = torch.randn(2, 3, 10, generator=torch.Generator().manual_seed(0))
    expected = torch.ones(2, 3, CLASSES)
    for margin, (first, second) in zip(margins.unbind(-1), combinations(range(CLASSES), 2), strict=True):
        share = torch.sigmoid(margin / 2) if soft else (margin > 0).float()
        expected[..., first] += share
        expected[..., second] += 1 - share
    torch.testing.assert_close(Voting(CLASSES, soft, temperature=2).to(device)(margins.to(device)).cpu(), expected)


@pytest.mark.parametrize("mass", [BayesianMass(), ConsonantMass()])
def test_gradients_through_heads_soft_voting_and_fusion(mass):
    points, labels = labelled_points([8, 8, 8])
    kernel, statistics = RBFMap.fit(points[::3]), ClassStatistics(3, 8)
    statistics.accumulate(kernel(points), labels)
    heads, voting = PairwiseHeads.fit(statistics, 0.1, torch.float64), Voting(3, soft=True).double()
    balloon, fusion = Ballooning(torch.tensor([True, False, True, True])), PlausibilityFusion(torch.arange(8) % 4)
    call = torch.func.functional_call

    def fused(mouths, audio, weight, log_temperature, lambda_a, lambda_v, trust):
        margins = call(heads, {"weight": weight}, kernel(mouths))
        votes = call(voting, {"log_temperature": log_temperature}, margins)
        plausibility = balloon(Discounting(0.9)(mass(votes).plausibility(), trust))
        return call(fusion, {"lambda_a": lambda_a, "lambda_v": lambda_v}, (audio, plausibility))

    inputs = [points[:3], points[3:9].view(3, 8), heads.weight, *torch.tensor([0.2, 0.3, 2.0]), torch.full((3, 1), 0.8)]
    inputs = [tensor.detach().double().clone().requires_grad_() for tensor in inputs]
    assert torch.autograd.gradcheck(fused, inputs)
    assert all(gradient.any() for gradient in torch.autograd.grad(fused(*inputs).sum(), inputs))


def reference_full_consonant(likelihoods):
    return MassFunction.from_possibility(dict(enumerate((likelihoods / likelihoods.max()).tolist())))


def test_the_full_consonant_mass_on_the_whole_power_set(likelihoods):
    ours, theirs = FullConsonantMass()(likelihoods), reference_full_consonant(likelihoods)
    assert len(theirs.focal()) == CLASSES
    assert ours.plausibility(MASKS).tolist() == pytest.approx([theirs.pl(subset) for subset in SUBSETS])
    assert ours.belief(MASKS).tolist() == pytest.approx([theirs.bel(subset) for subset in SUBSETS])


def test_evidence_on_phonemes_and_on_states_combines_by_the_conjunctive_rule(likelihoods):
    phoneme_of_state, votes = [0, 0, 1, 2, 2], likelihoods[[4, 0, 2]] + 0.3
    refined = MassFunction(
        {
            tuple(state for state, phoneme in enumerate(phoneme_of_state) if phoneme in focal): value
            for focal, value in reference_full_consonant(votes).items()
        }
    )
    theirs = refined.combine_conjunctive(reference_full_consonant(likelihoods), normalization=False)
    sources = (FullConsonantMass()(source).plausibility() for source in (votes, likelihoods))
    ours = Conjunction(torch.tensor(phoneme_of_state))(*sources)
    assert ours.tolist() == pytest.approx([theirs.pl({state}) for state in range(CLASSES)])


def test_gradients_through_the_state_head_the_reliabilities_and_the_fusion_layer():
    torch.manual_seed(0)
    head, reliability = StateHead(3, 5).double(), Reliability(2).double()
    for parameter in (*head.parameters(), *reliability.parameters()):
        parameter.data.normal_(0, 0.3)
    conjunction, fusion = Conjunction(torch.tensor([0, 0, 1, 2, 2])).double(), PlausibilityFusion(torch.arange(5))

    def fused(features, phonemes, cues, audio):
        lambda_a, lambda_v, trust = reliability(cues)
        plausibility = conjunction(phonemes, FullConsonantMass()(head(features)).plausibility())
        return fusion(audio, Discounting()(plausibility, trust), lambda_a, lambda_v)

    inputs = [torch.rand(4, size, dtype=torch.float64).add(0.1).requires_grad_() for size in (3, 3, 2, 5)]
    assert torch.autograd.gradcheck(fused, inputs)


def test_a_decorrelated_map_is_white_and_spans_the_same_functions():
    examples = torch.randn(500, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    plain = RBFMap.fit(examples[:12])
    white = plain.decorrelated(examples, ridge=0)(examples)
    torch.testing.assert_close(white.T @ white / 500, torch.eye(12).double())
    torch.testing.assert_close(white @ torch.linalg.lstsq(white, plain(examples)).solution, plain(examples))
