"""Features to votes, votes to plausibilities, and plausibilities fused with likelihoods. All plain `nn.Module`s.

Equation numbers are those of Foucher et al.
"""

from avsr.evidence.discriminants import ClassStatistics, DiscriminantProjection, PairwiseHeads
from avsr.evidence.fusion import PlausibilityFusion, conflict
from avsr.evidence.kernel import RBFMap
from avsr.evidence.mass import Ballooning, BayesianMass, ConsonantMass, Discounting, FullConsonantMass, Mass, NestedMass
from avsr.evidence.reliability import Reliability, Weights
from avsr.evidence.states import Conjunction, StateHead
from avsr.evidence.voting import Voting

__all__ = [
    "Ballooning",
    "BayesianMass",
    "ClassStatistics",
    "Conjunction",
    "ConsonantMass",
    "Discounting",
    "DiscriminantProjection",
    "FullConsonantMass",
    "Mass",
    "NestedMass",
    "PairwiseHeads",
    "PlausibilityFusion",
    "RBFMap",
    "Reliability",
    "StateHead",
    "Voting",
    "Weights",
    "conflict",
]
