from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from cvxreg import AdversarialRegressor, SmoothAdversarialRegressor, losses
from cvxreg.losses import Loss, check_loss, load_loss

FORMULAS = [
    (losses.Squared(), lambda r: r * r),
    (losses.Absolute(), abs),
    (losses.Lp(1), abs),
    (losses.Lp(1.37), lambda r: abs(r) ** 1.37),
    (losses.Lp(3), lambda r: abs(r) ** 3),
    (losses.Huber(0.5), lambda r: r * r / 2 if abs(r) <= 0.5 else 0.5 * abs(r) - 0.125),
    (losses.EpsilonInsensitive(0.4), lambda r: max(abs(r) - 0.4, 0)),
    (losses.SquaredEpsilonInsensitive(0.4), lambda r: max(r * r - 0.16, 0)),
    (losses.Pinball(0.8), lambda r: max(-0.8 * r, 0.2 * r)),
]


@pytest.mark.parametrize(("loss", "formula"), FORMULAS)
def test_value_and_expression_are_the_documented_formula(loss, formula):
    r = np.linspace(-3, 3, 61)
    expected = [formula(x) for x in r]
    assert_allclose(loss.value(r), expected, atol=1e-14)
    assert_allclose(loss.expression(cp.Constant(r)).value, expected, atol=1e-14)
    check_loss(loss)


@pytest.mark.parametrize(("loss", "formula"), FORMULAS)
def test_conjugate_is_the_supremum(loss, formula):
    r = np.linspace(-8, 8, 16001)
    values, u = np.array([formula(x) for x in r]), np.linspace(*np.clip(loss.slope_range, -2, 2), 21)
    assert_allclose(loss.conjugate(u), (np.outer(u, r) - values).max(axis=1), atol=1e-5)


def defined_by(expression, **methods):
    return type("Mine", (Loss,), {"expression": lambda self, r: expression(r), **methods})()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (defined_by(lambda r: cp.sqrt(cp.abs(r))), "not convex"),
        (defined_by(lambda r: -cp.square(r)), "not convex"),
        (defined_by(cp.sum_squares), "not elementwise"),
        (defined_by(lambda r: cp.abs(r - cp.mean(r))), "not elementwise"),
        (defined_by(lambda r: cp.power(r, 3)), "cp.abs inside"),
        (defined_by(np.abs), "use CVXPY's functions"),
        (defined_by(lambda r: 1.0), "must return a CVXPY expression"),
        (defined_by(cp.square, value=lambda self, r: r**2 / 2), "value and expression disagree"),
        (defined_by(cp.square, conjugate=lambda self, u: u**2 / 2), "conjugate is wrong"),
        (defined_by(cp.abs, conjugate=lambda self, u: 0 * u), "needs slope_range"),
        (defined_by(cp.square, skew=2.0), "skew"),
        (defined_by(cp.square, derivatives=lambda self, m: (2 * m, 2 + 0 * m)), "also needs"),
        (
            defined_by(cp.square, conjugate=lambda self, u: u**2 / 4, derivatives=lambda self, m: (m, 1 + 0 * m)),
            "derivatives is wrong",
        ),
    ],
)
def test_a_faulty_loss_is_named_as_such_also_by_fit(loss, message, make_data):
    with pytest.raises(ValueError, match=message):
        check_loss(loss)
    with pytest.raises(ValueError, match=message):
        AdversarialRegressor(loss).fit(*make_data())


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lp", {"p": 0.5}),
        ("huber", {"delta": 0}),
        ("pinball", {"quantile": 1}),
        ("epsilon_insensitive", {"epsilon": -1}),
    ],
)
def test_bad_parameters_are_named(name, params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        load_loss(name, **params)


def test_an_asymmetric_loss_of_one_method_is_minimised_in_both_objectives(make_data):
    X, y = make_data(30, 2)
    loss = defined_by(lambda r: 0.1 * cp.square(cp.pos(r)) + cp.square(cp.neg(r)))

    def L(r):
        return np.where(r > 0, 0.1, 1) * r**2

    for Estimator, objective in [
        (AdversarialRegressor, lambda r, t: np.maximum(L(r + t), L(r - t)).mean()),
        (SmoothAdversarialRegressor, lambda r, t: L(r).mean() + t),
    ]:
        model = Estimator(loss, gamma=0.05).fit(X, y)
        search = minimize(
            lambda z, objective=objective: objective(X @ z[:2] + z[2] - y, 0.05 * np.abs(z[:2]).sum()),
            np.ones(3),
            method="Nelder-Mead",
            options={"xatol": 1e-9, "fatol": 1e-12},
        )
        assert_allclose([*model.coef_, model.intercept_], search.x, atol=1e-4)
        assert model.objective_ == pytest.approx(search.fun, rel=1e-7)
        assert model.solver_ == "native" and model.duality_gap_ < 1e-6


def test_a_loss_of_one_method_solves_a_wide_problem_exactly(Estimator, make_data):
    X, y = make_data(25, 600)
    mine = Estimator(defined_by(lambda r: cp.huber(r, 0.2) / 2), gamma=0.03).fit(X, y)
    built_in = Estimator("huber", gamma=0.03).fit(X, y)
    assert mine.objective_ == pytest.approx(built_in.objective_, rel=1e-7)
    assert np.array_equal(mine.coef_ == 0, built_in.coef_ == 0)


def test_a_subclass_with_a_new_formula_inherits_no_facts_about_the_old_one(make_data):
    class Doubled(losses.Huber):
        def expression(self, residual):
            return cp.huber(residual, self.delta)

    doubled = SmoothAdversarialRegressor(Doubled(), gamma=0.02).fit(*make_data())
    plain = SmoothAdversarialRegressor("huber", gamma=0.01).fit(*make_data())
    assert doubled.objective_ == pytest.approx(2 * plain.objective_)


@dataclass(frozen=True, slots=True)
class LogCosh(Loss):
    width: float = 1.0

    def expression(self, residual):
        return cp.logistic(2 * residual / self.width) - residual / self.width - np.log(2)


def test_setting_a_parameter_leaves_a_shared_loss_alone():
    shared = LogCosh()
    assert AdversarialRegressor(shared).set_params(loss__width=2.0).get_params()["loss__width"] == 2
    assert shared.width == 1
    model = AdversarialRegressor(losses.Huber(0.3))
    with pytest.raises(ValueError, match="delta"):
        model.set_params(loss__delta=-1)
    assert model.loss.delta == 0.3


def test_symmetry_is_seen_through_rounding():
    assert LogCosh().skew == 1
    assert defined_by(lambda r: cp.exp(r) - r - 1).skew is None
