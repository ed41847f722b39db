"""Each function runs one group of cases and returns the rows of its table."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import cvxpy as cp
import numpy as np
from sklearn.kernel_ridge import KernelRidge

from cvxreg import AdversarialKernelRegressor, AdversarialRegressor, PenalizedKernelRegressor, regularization_path
from cvxreg.losses import Loss
from experiments.bench import sweep
from experiments.bench.measure import extra_memory, race
from experiments.bench.problems import Data, Method, genotypes, tall

Row = dict[str, str]


def direct() -> list[Row]:
    method, data = Method("ADV-SQ", 0.1), genotypes(252, 2000)
    ours, peer = race(partial(method.ours, *data), partial(method.direct_cvxpy, *data), repeats=3)
    speedup, excess = peer.seconds / ours.seconds, _excess(method, data, ours.result, peer.result)
    times = {"case": str(method), "cvxreg": _seconds(ours.seconds), "direct CVXPY": _seconds(peer.seconds)}
    verdict = _verdict("≥ 300", speedup >= 300 and excess <= 1e-6)
    return [times | {"speed-up": f"{speedup:.0f}", "target": verdict, "objective / peer's - 1": f"{excess:.0e}"}]


def wide() -> list[Row]:
    methods = [
        ("ADV-SQ", 0.1),
        ("ADV-SQ", 0.01),
        ("squared", 0.1),
        ("squared", 0.01),
        ("Huber", 0.02),
        ("Huber", 0.002),
    ]
    return [_against_skglm(Method(*method), genotypes(), 2 if method[0] == "ADV-SQ" else 1) for method in methods]


def rows() -> list[Row]:
    return [_against_skglm(Method("Huber", 0.02), tall(n), 2) for n in (20_000, 200_000)]


def growth() -> list[Row]:
    table = []
    for method in (Method("ADV-SQ", 0.1), Method("Huber", 0.02)):
        fits = [partial(method.ours, *tall(n)) for n in (20_000, 200_000)]
        few, many = (timing.seconds for timing in race(*fits, repeats=7))
        times = {"case": str(method), "20,000 rows": _seconds(few), "200,000 rows": _seconds(many)}
        table.append(times | _ratio(many / few, 13) | _memory(fits[1], tall(200_000)))
    return table


def path() -> list[Row]:
    table, data = [], genotypes()
    for name in ("ADV-SQ", "squared"):
        whole = partial(regularization_path, Method(name, 1).estimator(), *data)
        methods = [Method(name, gamma) for gamma in whole().gammas]
        warm, cold = race(whole, lambda: [method.ours(*data) for method in methods], repeats=3)  # noqa: B023
        excess = max(_excess(*fits) for fits in zip(methods, [data] * 30, warm.result.coefs, cold.result, strict=True))
        times = {"case": name, "path": _seconds(warm.seconds), "30 fits": _seconds(cold.seconds)}
        table.append(
            times
            | _ratio(warm.seconds / cold.seconds, 1 / 3, excess)
            | {"worst objective / fit's - 1": f"{excess:.0e}"}
        )
    return table


def kernel() -> list[Row]:
    X = np.random.default_rng(0).standard_normal((2000, 10))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.3 * np.random.default_rng(1).standard_normal(len(X))
    models = (
        KernelRidge(alpha=len(X) * 1e-3, kernel="rbf"),
        PenalizedKernelRegressor(alpha=1e-3),
        AdversarialKernelRegressor(gamma=0.01),
    )
    peer, *ours = (timing.seconds for timing in race(*(partial(model.fit, X, y) for model in models)))
    return [
        {"case": f"`{type(model).__name__}`", "cvxreg": _seconds(time), "`KernelRidge`": _seconds(peer)}
        | _ratio(time / peer, limit)
        for model, time, limit in zip(models[1:], ours, (2, 30), strict=True)
    ]


class Berhu(Loss):
    def expression(self, residual: cp.Expression) -> cp.Expression:
        return cp.abs(residual) + cp.square(cp.pos(cp.abs(residual) - 1)) / 2


def custom() -> list[Row]:
    # Clarabel's memory is not Python's, so this takes the peak of a whole new process.
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        seconds, peak = pool.submit(_fit_berhu).result()
    times = {
        "case": "Berhu, adversarial, gamma 0.1",
        "cvxreg": _seconds(seconds),
        "process peak": f"{peak / 1e9:.2f} GB",
    }
    return [times | {"target": _verdict("≤ 90 s, 2 GB", seconds <= 90 and peak <= 2e9)}]


def agreement() -> list[Row]:
    return sweep.sweep()


def _fit_berhu() -> tuple[float, float]:
    fit = partial(AdversarialRegressor(Berhu(), gamma=0.1, fit_intercept=False).fit, *genotypes())
    seconds = race(fit, repeats=3)[0].seconds
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _against_skglm(method: Method, data: Data, limit: float) -> Row:
    method.skglm(*genotypes(50, 100))  # compiles it
    ours, peer = race(partial(method.ours, *data), partial(method.skglm, *data))
    excess = None if method.name == "ADV-SQ" else _excess(method, data, ours.result, peer.result)
    return (
        {
            "case": str(method),
            "rows": f"{len(data[1]):,}",
            "cvxreg": _seconds(ours.seconds),
            "skglm": _seconds(peer.seconds),
        }
        | _ratio(ours.seconds / peer.seconds, limit, excess or 0)
        | {"objective / peer's - 1": "other objective" if excess is None else f"{excess:.0e}"}
        | _memory(partial(method.ours, *data), data)
    )


def _excess(method: Method, data: Data, ours: np.ndarray, peer: np.ndarray) -> float:
    return method.objective(*data, ours) / method.objective(*data, peer) - 1


def _ratio(ratio: float, limit: float, excess: float = 0.0) -> Row:
    return {"ratio": f"{ratio:.2f}", "target": _verdict(f"≤ {limit:.2g}", ratio <= limit and excess <= 1e-6)}


def _memory(fit: Callable[[], object], data: Data) -> Row:
    used, allowed = extra_memory(fit), 1.5 * data[0].nbytes + 50e6
    return {"extra memory": f"{used / 1e6:.0f} MB, " + _verdict(f"≤ {allowed / 1e6:.0f}", used <= allowed)}


def _verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def _seconds(seconds: float) -> str:
    return f"{seconds:.3g} s"


CASES = {case.__name__: case for case in (direct, wide, rows, growth, path, kernel, custom, agreement)}
