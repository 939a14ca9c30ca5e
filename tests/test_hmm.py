import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture

from avsr.hmm.mixtures import GaussianMixtures, MixtureStatistics, powers
from avsr.hmm.transitions import Transitions
from avsr.hmm.tree import INSIDE, Context, Tree
from avsr.hmm.tying import grow_tree


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def random_mixtures(generator):
    weights = torch.rand(4, 3, generator=generator).softmax(1)
    return GaussianMixtures(
        weights, torch.randn(4, 3, 6, generator=generator), torch.rand(4, 3, 6, generator=generator) + 0.5
    )


def reference(mixtures, state):
    weights, means, variances = (part[state].double().numpy() for part in mixtures.state_dict().values())
    start = {"weights_init": weights / weights.sum(), "means_init": means, "precisions_init": 1 / variances}
    model = GaussianMixture(3, covariance_type="diag", reg_covar=0, max_iter=1, **start)
    model.weights_, model.means_, model.precisions_cholesky_ = weights, means, variances**-0.5
    return model


def test_scores_equal_scikit_learns(generator, device):
    mixtures = random_mixtures(generator)
    frames = torch.randn(200, 6, generator=generator) * torch.logspace(-1, 1.5, 200)[:, None]  # some far from all means
    expected = np.stack([reference(mixtures, s).score_samples(frames.double().numpy()) for s in range(4)], 1)
    mixtures, frames = mixtures.to(device), frames.to(device)
    np.testing.assert_allclose(mixtures(frames).cpu(), expected, rtol=1e-5)
    np.testing.assert_allclose(mixtures(frames, torch.tensor([3, 1])).cpu(), expected[:, [3, 1]], rtol=1e-5)


def test_a_state_with_more_gaussians_than_the_rest_is_scored_as_well(generator, device):
    full, frames = random_mixtures(generator), torch.randn(50, 6, generator=generator)
    weights = torch.tensor([[1, 0, 0], [1, 0, 0], [0.2, 0, 0.8], [1, 0, 0]])
    mixtures = GaussianMixtures(weights, full.means, full.variances).to(device)
    densities = torch.distributions.Normal(full.means, full.variances.sqrt()).log_prob(frames[:, None, None]).sum(3)
    expected = (densities + weights.log()).logsumexp(2)
    torch.testing.assert_close(mixtures(frames.to(device)).cpu(), expected)
    torch.testing.assert_close(mixtures(frames.to(device), torch.tensor([2, 0])).cpu(), expected[:, [2, 0]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_step_of_em_equals_scikit_learns(generator):
    mixtures, frames, states = (
        random_mixtures(generator),
        torch.randn(4000, 6, generator=generator),
        torch.arange(4000) % 4,
    )
    statistics = MixtureStatistics(mixtures)
    statistics.accumulate(frames[:1500], states[:1500])
    statistics.accumulate(frames[1500:], states[1500:])
    updated = statistics.reestimate(3)
    for state in range(4):
        expected = reference(mixtures, state).fit(frames[states == state].double().numpy())
        np.testing.assert_allclose(updated.weights[state], expected.weights_, atol=1e-4)
        np.testing.assert_allclose(updated.means[state], expected.means_, atol=1e-4)
        np.testing.assert_allclose(updated.variances[state], expected.covariances_, atol=1e-4)


def test_splitting_finds_two_clusters_and_spares_states_with_few_frames(generator):
    frames = torch.randn(1005, 2, generator=generator) + torch.tensor([-2.0, 2.0]).repeat(503)[:1005, None]
    states = (torch.arange(1005) >= 1000).long()  # the third state gets none
    mixtures = GaussianMixtures.flat(3, frames)
    for _ in range(40):
        statistics = MixtureStatistics(mixtures)
        statistics.accumulate(frames, states)
        mixtures = statistics.reestimate(2)
    assert sorted(mixtures.means[0, :, 0].tolist()) == pytest.approx([-2, 2], abs=0.15)
    assert mixtures.weights[1:].tolist() == [[1, 0], [1, 0]]
    assert mixtures(frames).isfinite().all()


def test_the_tree_asks_what_matters_and_covers_unseen_contexts(generator):
    """Phonemes 1 and 2 sound alike, as do 3 and 4. The first state of 5 depends on which pair comes before it."""
    sound = [0.0, 10.0, 10.5, 20.0, 20.5, 30.0]
    contexts = [Context(0, phoneme, 0, INSIDE) for phoneme in range(5)]
    contexts += [Context(left, 5, right, INSIDE) for left in (1, 2, 3, 4) for right in (1, 3)]
    means = torch.tensor([[sound[c.phoneme] + 8 * (c.left > 2), sound[c.phoneme], sound[c.phoneme]] for c in contexts])
    frames = means[..., None] + torch.randn(len(contexts), 3, 200, generator=generator)
    sums = powers(frames.view(-1, 1).double()).view(len(contexts), 3, 200, 3).sum(2)

    tree = grow_tree(contexts, sums, phonemes=6, tied_states=19)

    one, two, three, four = (tree.tied_states(Context(left, 5, 4, INSIDE)) for left in (1, 2, 3, 4))
    assert one == two and three == four
    assert one[0] != three[0] and one[1:] == three[1:]
    assert tree.phoneme_of_state() == [*np.repeat(range(6), 3), 5]
    assert Tree.model_validate_json(tree.model_dump_json()) == tree


def test_transitions_follow_the_mean_duration():
    transitions = Transitions.estimate(frames=torch.tensor([4000, 0]), visits=torch.tensor([1000, 0]), scale=1)
    assert transitions.stay.exp().tolist() == pytest.approx([0.75, 0.5], abs=1e-3)
    assert transitions.leave.exp().tolist() == pytest.approx([0.25, 0.5], abs=1e-3)
