"""Table 2 of Mao, Mohri and Zhong in plain CVXPY and scikit-learn. Run it with `python experiments/plain.py`."""

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.kernel_approximation import RBFSampler
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

# The cost of a row with residual r, where t = gamma |w|_1 is the most that the attacker can move a prediction.
# The published numbers follow three conventions that the paper's text does not state.
METHODS = {
    "adv-sq": lambda r, t: cp.square(cp.abs(r) + t),
    "l2": lambda r, t: cp.square(r) / 2 + t,  # convention 1: half the squared loss
    "huber": lambda r, t: cp.huber(r, 0.2) + t,  # convention 2: CVXPY's huber, which is twice the text's
}


def errors(method: str, gamma: float, seed: int) -> tuple[float, float]:
    """The clean and the robust test error. The split is fixed, and the seed draws only the features."""
    X, X_test, y, y_test = map(scale, train_test_split(*load_diabetes(return_X_y=True), test_size=100, random_state=0))
    features = RBFSampler(n_components=200, gamma=0.1, random_state=seed).fit(X)
    X, X_test, y, y_test = features.transform(X)[:60], features.transform(X_test)[:60], y[:60], y_test[:60]

    w = cp.Variable(200)
    costs = METHODS[method](X @ w - y, gamma * cp.norm1(w))
    cp.Problem(cp.Minimize(cp.mean(costs))).solve(solver="CLARABEL")  # the default, OSQP, stops early

    r = X_test @ w.value - y_test
    radius = gamma * np.abs(X).max(axis=1).mean()  # convention 3: a tenth of the gamma that was trained for
    return np.mean(r**2), np.mean((np.abs(r) + radius * np.abs(w.value).sum()) ** 2)


print("method  gamma  clean             robust")
for gamma in (0.001, 0.005, 0.01):
    for method in METHODS:
        clean, robust = np.transpose([errors(method, gamma, seed) for seed in range(5)])
        cells = [f"{each.mean():.4f} +- {each.std():.4f}" for each in (clean, robust)]
        print(f"{method:6}  {gamma:<5}", *cells, sep="  ")
