"""Each function runs one group of cases and returns the rows of its table."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LassoCV, LassoLarsCV, RidgeCV
from sklearn.metrics import mean_poisson_deviance
from sklearn.preprocessing import scale

from cvxreg import (
    AdversarialKernelRegressor,
    AdversarialRegressor,
    AdversarialRegressorCV,
    PenalizedKernelRegressor,
    SmoothAdversarialRegressor,
    SmoothAdversarialRegressorCV,
    regularization_path,
)
from cvxreg.losses import Huber, Pinball
from cvxreg.uncertainty import Ellipsoid
from experiments.bench.attack_sweep import attack_sweep
from experiments.bench.kernel_command import kernel_command
from experiments.bench.measure import extra_memory, race
from experiments.bench.problems import Berhu, Linex, LogCosh, Method
from experiments.bench.simulations import Data, curved, errors, magic, mosaic, spectra, tall, text
from experiments.bench.sweep import sweep

Row = dict[str, Any]
_EXCESS = "objective / peer's - 1"


def direct() -> list[Row]:
    method = Method("ADV-SQ", 0.1)
    data = magic(252, 2000)
    peer, ours = race(partial(method.direct_cvxpy, *data), partial(method.ours, *data))
    times = {"case": method, "cvxreg": ours, "direct CVXPY": peer, "speed-up": peer.over(ours)}
    return [times | {_EXCESS: f"{_excess(method, data, ours.result, peer.result):.0e}"}]


def wide() -> list[Row]:
    at_a_tenth = [("ADV-SQ", 0.1), ("squared", 0.1)]
    others = [("ADV-SQ", 0.01), ("squared", 0.01), ("Huber", 0.02), ("Huber", 0.002)]
    table = []
    for population, seed in ((magic, 0), (magic, 1), (mosaic, 0), (mosaic, 1)):
        methods = at_a_tenth + others * ((population, seed) == (magic, 0))
        table += _against_skglm(f"{population.__name__} {seed}", population(seed=seed), methods)
    return table


def large() -> list[Row]:
    table = []
    for population, seed in ((magic, 0), (mosaic, 1)):
        data = population(5000, 20_000, seed)
        table += _against_skglm(f"{population.__name__} {seed}", data, [("squared", 0.01), ("ADV-SQ", 0.01)])
    for seed in (0, 1):
        methods = [("squared", 5e-5), ("ADV-SQ", 5e-5), ("ADV-SQ", 6e-5)]
        table += _against_skglm(f"text {seed}", text(seed=seed), methods)
    return table


def rows() -> list[Row]:
    return [_against_skglm(f"{n:,} rows", tall(n), [("Huber", 0.02)])[0] for n in (20_000, 200_000)]


def growth() -> list[Row]:
    table = []
    for method in (Method("ADV-SQ", 0.1), Method("Huber", 0.02)):
        few, many = race(*(partial(method.ours, *tall(n)) for n in (20_000, 200_000)))
        table.append({"case": method, "20,000 rows": few, "200,000 rows": many, "ratio": many.over(few)})
    return table


def unpenalised() -> list[Row]:
    from statsmodels.regression.quantile_regression import QuantReg

    X, y = tall(100_000)
    design = np.column_stack([X, np.ones(len(y))])
    pinball = SmoothAdversarialRegressor(Pinball(0.95), gamma=0.001)
    squared = SmoothAdversarialRegressor(gamma=0, fit_intercept=False)
    return [
        _pair(
            "pinball 0.95, gamma 0.001", partial(pinball.fit, X, y), "`QuantReg`", lambda: QuantReg(y, design).fit(0.95)
        ),
        _pair("squared, gamma 0", partial(squared.fit, X, y), "`lstsq`", partial(np.linalg.lstsq, X, y)),
    ]


def norms() -> list[Row]:
    data = magic(252, 5000)
    models = [AdversarialRegressor(norm=norm, fit_intercept=False) for norm in (2, 1, 1.5)]
    timings = race(*(partial(_at_a_third(model, data).fit, *data) for model in models))
    return [
        {"norm": model.norm, "gamma": f"{model.gamma:.3g}", "cvxreg": timing, "over norm 2": timing.over(timings[0])}
        for model, timing in zip(models, timings, strict=True)
    ]


def bounds() -> list[Row]:
    data = magic()
    table = []
    for method in (Method("ADV-SQ", 0.1), Method("ADV-SQ", 0.01), Method("squared", 0.1)):
        models = method.estimator().set_params(bounds=(0, None)), method.estimator()
        bounded, free = race(*(partial(model.fit, *data) for model in models))
        table.append({"case": method, "w >= 0": bounded, "free": free, "ratio": bounded.over(free)})
    return table


def constraints() -> list[Row]:
    conditions = {
        "sum(w) = 0": {"constraints": lambda w: [cp.sum(w) == 0]},
        "penalty 0.05 sum(w²)": {"penalty": lambda w: 0.05 * cp.sum_squares(w)},
    }
    table = []
    for n, p in ((252, 2000), (454, 55_067)):
        models = [Method("ADV-SQ", 0.1).estimator().set_params(**each) for each in ({}, *conditions.values())]
        free, *timings = race(*(partial(model.fit, *magic(n, p)) for model in models))
        for name, timing in zip(conditions, timings, strict=True):
            table.append(
                {"shape": f"{n} x {p:,}", "case": name, "time": timing, "free": free, "ratio": timing.over(free)}
            )
    return table


def ellipsoid() -> list[Row]:
    data = magic()
    p = data[0].shape[1]
    learned = Ellipsoid.from_errors(errors(10, p))._region(p, None)  # one fit, without those that size its attack
    table = []
    for name in ("ADV-SQ", "squared"):
        models = (Method(name, 1).estimator().set_params(**attack) for attack in ({"budget": learned}, {"norm": 2}))
        in_ellipsoid, in_ball = race(*(partial(_at_a_third(model, data).fit, *data) for model in models))
        table.append({"case": name, "ellipsoid": in_ellipsoid, "norm 2": in_ball, "ratio": in_ellipsoid.over(in_ball)})
    return table


def path() -> list[Row]:
    data = magic()
    table = []
    for name in ("ADV-SQ", "squared"):
        whole = partial(regularization_path, Method(name, 1).estimator(), *data)
        (warm,) = race(whole, repeats=1)
        methods = [Method(name, gamma) for gamma in warm.result.gammas]
        (cold,) = race(partial(_fit_each, methods, data), repeats=1)
        excess = max(_excess(*fits) for fits in zip(methods, [data] * 30, warm.result.coefs, cold.result, strict=True))
        times = {"case": name, "path": warm, "30 fits": cold, "ratio": warm.over(cold)}
        table.append(times | {"worst objective / fit's - 1": f"{excess:.0e}"})
    return table


def tuning(
    wheat: str | None = None, tecator: str | None = None, tablets: str | None = None, corn: str | None = None
) -> list[Row]:
    diabetes = "Diabetes", tuple(map(scale, load_diabetes(return_X_y=True)))
    meat = "simulated spectra, 215 x 100", spectra(215, 100, noise=1e-5)
    pills = "simulated spectra, 80 x 597", spectra(80, 597, noise=1e-3)
    grain = "simulated spectra, 80 x 700", spectra(80, 700, noise=1e-3)
    lines = "simulated wheat", mosaic(599, 1279)
    if tecator:
        table = pd.read_csv(tecator)
        meat = "Tecator, fat", (scale(table.drop(columns=["water", "fat", "protein"])), scale(table["fat"]))
    if tablets:
        pills = "80 tablets", _target_first(pd.read_csv(tablets, index_col=0).head(80))
    if corn:
        with np.load(corn) as arrays:
            grain = "corn, protein on m5", (scale(arrays["m5"].astype(float)), scale(arrays["y"][:, 2].astype(float)))
    if wheat:
        lines = "CIMMYT wheat", _target_first(pd.read_csv(wheat, index_col=0))
    cases = [
        (diabetes, "ADV-SQ", AdversarialRegressorCV(), LassoCV(alphas=30)),
        (diabetes, "`LogCosh`", AdversarialRegressorCV(LogCosh()), AdversarialRegressorCV(Huber(1))),
        (meat, "ADV-SQ", AdversarialRegressorCV(norm=np.inf), LassoLarsCV()),
        (pills, "ADV-SQ", AdversarialRegressorCV(norm=np.inf), LassoLarsCV()),
        (grain, "ADV-SQ", AdversarialRegressorCV(norm=np.inf), LassoLarsCV()),
        (lines, "ADV-SQ", AdversarialRegressorCV(norm=np.inf), LassoLarsCV()),
        (lines, "squared", SmoothAdversarialRegressorCV(norm=np.inf), LassoLarsCV()),
        (lines, "ADV-SQ, norm 2", AdversarialRegressorCV(norm=2), RidgeCV(np.geomspace(1e-2, 1e6, 30))),
    ]
    return [
        {"data": name} | _pair(case, partial(ours.fit, *data), _name_of(peer), partial(_quietly, peer, data))
        for (name, data), case, ours, peer in cases
    ]


def kernel() -> list[Row]:
    table = []
    for n in (2000, 4000):
        data = curved(n)
        peer = partial(KernelRidge(alpha=n * 1e-3, kernel="rbf").fit, *data)
        width = {"gamma": 1 / data[0].shape[1]}  # KernelRidge's
        for model in (
            PenalizedKernelRegressor(alpha=1e-3, kernel_params=width),
            AdversarialKernelRegressor(gamma=0.01, kernel_params=width),
        ):
            table.append(
                _pair(f"`{type(model).__name__}`, {n:,} rows", partial(model.fit, *data), "`KernelRidge`", peer)
            )
    return table


def custom() -> list[Row]:
    table = []
    losses = (Huber(1), Berhu(), LogCosh(), Linex())
    for name, Estimator in (("adversarial", AdversarialRegressor), ("smooth", SmoothAdversarialRegressor)):
        fits = (partial(Estimator(loss, gamma=0.1, fit_intercept=False).fit, *magic()) for loss in losses)
        built_in, *own = race(*fits)
        for loss, timing in zip(losses[1:], own, strict=True):
            case = {
                "objective": name,
                "loss": type(loss).__name__,
                "method": "value" if loss.offers("value") else "expression",
            }
            table.append(case | {"time": timing, "`Huber(1)`": built_in, "ratio": timing.over(built_in)})
    return table


def counts() -> list[Row]:
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    X, trait = magic()
    y = np.random.default_rng(0).poisson(np.exp(trait / 2)).astype(float)
    table = []
    for name, Estimator in (("adversarial", AdversarialRegressor), ("smooth", SmoothAdversarialRegressor)):
        models = (Estimator(loss, gamma=0.1, fit_intercept=False) for loss in ("poisson", Huber(1)))
        poisson, huber = (partial(model.fit, X, target) for model, target in zip(models, (y, trait), strict=True))
        table.append(_pair(name, poisson, "our `Huber(1)`", huber) | {_EXCESS: "other objective"})

    def lasso(X: np.ndarray, y: np.ndarray) -> Any:
        solver = solvers.ProxNewton(tol=1e-7, fit_intercept=False)
        return GeneralizedLinearEstimator(datafits.Poisson(), penalties.L1(0.1), solver).fit(X, y)

    lasso(X[:50, :100].copy("F"), y[:50])  # compiles it
    row = _pair("smooth", poisson, "skglm", partial(lasso, X, y))
    ours, theirs = (
        mean_poisson_deviance(y, np.exp(X @ w)) / 2 + 0.1 * np.abs(w).sum()
        for w in (row["cvxreg"].result.coef_, row["peer's time"].result.coef_)
    )
    return [*table, row | {_EXCESS: f"{ours / theirs - 1:.0e}"}]


def memory() -> list[Row]:
    narrow = partial(tall, 1_000_000, 3)
    cases: list[tuple[str, float, Callable[[], Data]]] = [
        ("ADV-SQ", 0.01, magic),
        ("ADV-SQ", 0, magic),
        ("ADV-SQ", 0.1, partial(tall, 200_000)),
        ("ADV-SQ", 0, partial(tall, 200_000)),
        ("ADV-SQ", 0.1, narrow),
        ("ADV-SQ", 0, narrow),
        ("Huber", 0.02, narrow),
        ("ADV-SQ", 5e-5, text),
        ("ADV-SQ", 0.01, partial(magic, 5000, 20_000)),
    ]
    table = []
    for name, gamma, simulate in cases:
        X, y = simulate()
        size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
        used = extra_memory(partial(Method(name, gamma).ours, X, y))
        shape = f"{X.shape[0]:,} x {X.shape[1]:,}" + ", sparse" * sparse.issparse(X)
        table.append(
            {"case": Method(name, gamma), "shape": shape, "X": f"{size / 1e6:.0f} MB", "extra": f"{used / 1e6:.0f} MB"}
        )
    return table


def hard() -> list[Row]:
    return sweep()


def forced() -> list[Row]:
    return [{"solver": solver} | sweep(1000, solver)[-1] for solver in ("native", "admm", "cvxpy")]


def attacks() -> list[Row]:
    return attack_sweep()


def _at_a_third(model: Any, data: Data) -> Any:
    """`model` at a third of the radius at which w vanishes, which makes unlike attacks about as strong."""
    return model.set_params(gamma=regularization_path(model, *data, gammas=1).gammas[0] / 3)


def _against_skglm(label: str, data: Data, methods: list[tuple[str, float]]) -> list[Row]:
    table = []
    for method in (Method(*entry) for entry in methods):
        method.skglm(
            data[0][:50, :100].copy("F") if isinstance(data[0], np.ndarray) else data[0][:50], data[1][:50]
        )  # compiles it
        ours, peer = race(partial(method.ours, *data), partial(method.skglm, *data))
        excess = (
            "other objective" if method.name == "ADV-SQ" else f"{_excess(method, data, ours.result, peer.result):.0e}"
        )
        case = {"data": label, "case": method, "non-zeros": f"{np.count_nonzero(ours.result):,}"}
        table.append(case | {"cvxreg": ours, "skglm": peer, "ratio": ours.over(peer), _EXCESS: excess})
    return table


def _target_first(table: pd.DataFrame) -> Data:
    values = scale(table.to_numpy(float))
    return values[:, 1:], values[:, 0]


def _name_of(peer: Any) -> str:
    return f"our `{peer.loss}`" if isinstance(peer, AdversarialRegressorCV) else f"`{type(peer).__name__}`"


def _quietly(peer: Any, data: Data) -> None:
    """A lasso's weakest fits run out of steps, or meet dependent columns. Our own must still be certified."""
    with warnings.catch_warnings():
        if not isinstance(peer, AdversarialRegressorCV):
            warnings.simplefilter("ignore", ConvergenceWarning)
        peer.fit(*data)


def _fit_each(methods: list[Method], data: Data) -> list[np.ndarray]:
    return [method.ours(*data) for method in methods]


def _pair(case: str, ours: Callable[[], Any], peer_name: str, peer: Callable[[], Any]) -> Row:
    mine, theirs = race(ours, peer)
    return {"case": case, "cvxreg": mine, "peer": peer_name, "peer's time": theirs, "ratio": mine.over(theirs)}


def _excess(method: Method, data: Data, ours: np.ndarray, peer: np.ndarray) -> float:
    return method.objective(*data, ours) / method.objective(*data, peer) - 1


_FITS = (direct, wide, large, rows, growth, unpenalised, norms, bounds, constraints, ellipsoid, kernel, custom, counts)
_SEARCHES = (path, tuning, kernel_command)
_COUNTED = (memory, hard, forced, attacks)
CASES: dict[str, Callable[..., list[Row]]] = {case.__name__: case for case in _FITS + _SEARCHES + _COUNTED}
