"""The protocols behind Tables 1 and 2 of Mao, Mohri and Zhong, and the numbers that they published."""

from dataclasses import replace
from typing import Any

import numpy as np

from cvxreg.study import AtRadius, Rows, Study
from experiments.data import published_diabetes, published_wheat
from experiments.methods import LABELS, papers_estimators

GAMMAS = (0.001, 0.005, 0.01)
SEEDS = (0, 1, 2, 3, 4)
SMOOTH = ["l2", "huber"]
SETTINGS: dict[str, Any] = {"fit_intercept": False, "solver": "cvxpy"}

# The published numbers follow three conventions that the paper's text does not state. See docs/protocol.md.
L2_TAU = 2.0  # half the squared loss
HUBER_TAU = 0.5  # CVXPY's huber, which is twice the textbook loss


def rescaled_radius(gamma: float, train: Rows) -> float:
    """The test rows are attacked at c gamma, where c is the mean over training rows of max_j |x_ij|."""
    return gamma * float(np.abs(train.X).max(axis=1).mean())


TABLE_2 = Study(
    {name: AtRadius(estimator) for name, estimator in papers_estimators(L2_TAU, HUBER_TAU, **SETTINGS).items()},
    split=published_diabetes,
    seeds=SEEDS,
    gammas=GAMMAS,
    radius=rescaled_radius,
    labels=LABELS,
)
TABLE_1 = replace(TABLE_2, split=published_wheat)


def zero_error(study: Study, data: Rows) -> float:
    """The trivial baseline: the test MSE of predicting zero, which no attack changes."""
    return float(np.mean([np.mean(study.split(data, seed).test.y ** 2) for seed in study.seeds]))


def radius_factor(study: Study, data: Rows) -> float:
    """The c of `rescaled_radius`, as a mean over the seeds."""
    return float(np.mean([study.radius(1.0, study.split(data, seed).train) for seed in study.seeds]))


# A reference, not our result: the mean square of the real HET_2, z-scored over all 504 lines, on Table 1's first 50
# test lines. Ribeiro et al. stored those labels in antonior92/advtrain-linear (MIT, commits 1ba0e1b and ad74694).
REFERENCE_LINES = 50
REFERENCE_ZERO_ERROR = 0.9704
REFERENCE_SOURCE = "the real labels that Ribeiro et al. stored in antonior92/advtrain-linear"
DISAGREES = "does NOT agree"


def against_reference(lines: Rows) -> str:
    """Whether the wheat's labels give the reference. The archive has no checksum, and this is the nearest thing."""
    zero = round(float(np.mean(published_wheat(lines, 0).test.y[:REFERENCE_LINES] ** 2)), 4)
    agrees = zero == REFERENCE_ZERO_ERROR
    meaning = "That does not check the genotypes." if agrees else "The lines' order, the trait or its filling differs."
    return (
        f"On the first {REFERENCE_LINES} test lines predicting zero scores {zero:.4f}, which "
        f"{'agrees' if agrees else DISAGREES} with the reference, {REFERENCE_ZERO_ERROR}, from {REFERENCE_SOURCE}. "
        f"{meaning}"
    )


# For comparison only. (gamma, method): clean mean, clean deviation, robust mean, robust deviation.
Published = dict[tuple[float, str], tuple[float, float, float, float]]

PUBLISHED_1: Published = {
    (0.001, "adv-sq"): (1.28, 0.10, 1.32, 0.11),
    (0.001, "l2"): (1.28, 0.09, 1.32, 0.09),
    (0.001, "huber"): (1.30, 0.08, 1.34, 0.09),
    (0.005, "adv-sq"): (1.30, 0.09, 1.53, 0.10),
    (0.005, "l2"): (1.26, 0.09, 1.46, 0.10),
    (0.005, "huber"): (1.03, 0.09, 1.12, 0.10),
    (0.01, "adv-sq"): (1.30, 0.08, 1.78, 0.11),
    (0.01, "l2"): (1.22, 0.11, 1.62, 0.14),
    (0.01, "huber"): (0.97, 0.02, 1.01, 0.02),
}
PUBLISHED_2: Published = {
    (0.001, "adv-sq"): (2.53, 0.48, 2.57, 0.49),
    (0.001, "l2"): (1.24, 0.21, 1.26, 0.21),
    (0.001, "huber"): (1.31, 0.15, 1.32, 0.15),
    (0.005, "adv-sq"): (1.12, 0.12, 1.18, 0.13),
    (0.005, "l2"): (0.80, 0.04, 0.82, 0.04),
    (0.005, "huber"): (0.78, 0.06, 0.79, 0.06),
    (0.01, "adv-sq"): (0.83, 0.05, 0.87, 0.05),
    (0.01, "l2"): (0.74, 0.05, 0.76, 0.05),
    (0.01, "huber"): (0.81, 0.05, 0.82, 0.05),
}
