"""The four kernel estimators. Here r_i = f(x_i) + b - y_i, the weights c sum to 1, and |f| is the RKHS norm."""

from dataclasses import dataclass

from cvxreg.base.arrays import Array, Matrix
from cvxreg.base.moments import target_scaling
from cvxreg.base.parameters import check_number
from cvxreg.datafits import Datafit, datafit_of
from cvxreg.estimators.kernel_base import KernelRegressor
from cvxreg.estimators.kernel_task import KernelTask
from cvxreg.objectives import Adversarial, Constrained, Objective, Penalized, Smooth


@dataclass(eq=False, repr=False, kw_only=True)
class PenalizedKernelRegressor(KernelRegressor):
    """Kernel regression with any convex loss and a ridge penalty.

        sum_i c_i L(r_i) + alpha |f|^2,    r_i = f(x_i) + b - y_i,

    where the weights c sum to 1 and |f| is the RKHS norm. With the squared loss and no intercept this is
    scikit-learn's `KernelRidge(alpha=n * alpha)`.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    alpha : float
        The weight of the penalty, above 0.
    kernel : str or callable
        A name from `sklearn.metrics.pairwise`, a function of two rows, or "precomputed".
    kernel_params : dict, optional
        The kernel's own arguments, such as `{"gamma": 0.5}` for "rbf". A search reaches them as `kernel_params__gamma`.
        The default gamma of "rbf" is 1 / (p * X.var()), as in scikit-learn's `SVR`.
    n_components : int, optional
        Confines f to the span of this many training rows, as scikit-learn's `Nystroem` does.
    random_state : int or RandomState
        The seed that picks those rows.
    fit_intercept : bool
        Whether to fit b, which is neither attacked nor penalised.
    solver : str
        "auto" chooses by the problem. "native", "admm" or "cvxpy" forces that solver.
    tol : float
        The relative duality gap above which a fit warns.
    max_iter : int
        The most steps in one solve. A wide problem takes several solves.

    Attributes
    ----------
    X_fit_ : array of shape (m, p)
        The training rows that f is built on.
    dual_coef_ : array of shape (m,)
        The a in f(x) = sum_i a_i k(x, X_fit_i).
    kernel_params_ : dict
        `kernel_params`, with the gamma that an RBF kernel was given by default.
    attack_ : dict or None
        The "gamma", "norm" and "budget" of the move of the inputs that a search was tuned for, if any.
    rkhs_norm_ : float
        |f|.
    intercept_ : float
        b.
    objective_ : float
        The objective at the fit.
    duality_gap_ : float
        A proven bound on (objective_ - optimum) / objective_. With `n_components` it is about that smaller problem.
    solver_ : str
        The solver that gave the answer.
    n_iter_ : int
        Its steps in all.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg import PenalizedKernelRegressor
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> model = PenalizedKernelRegressor("huber", alpha=1e-4).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[-1.57], [1.57]]).round(1).tolist()
    [-1.0, 1.0]
    """

    _path_parameter = "alpha"
    alpha: float = 0.001

    def _objective(self, datafit: Datafit) -> Objective:
        return Penalized(datafit, check_number("alpha", self.alpha, ends="()"))


@dataclass(eq=False, repr=False, kw_only=True)
class ConstrainedKernelRegressor(KernelRegressor):
    """Kernel regression with any convex loss, within a ball of functions.

        sum_i c_i L(r_i)    subject to    |f| <= radius,    r_i = f(x_i) + b - y_i.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    radius : float, optional
        The largest RKHS norm |f| allowed, above 0. By default ten standard deviations of y.
    kernel, kernel_params, n_components, random_state : optional
        The kernel and its approximation, as in `PenalizedKernelRegressor`, whose attributes a fit sets too.
    fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg import ConstrainedKernelRegressor
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> model = ConstrainedKernelRegressor(radius=1).fit(X, np.sin(X[:, 0]))
    >>> round(model.rkhs_norm_, 4)
    1.0
    """

    _path_parameter = "radius"
    radius: float | None = None

    def _objective(self, datafit: Datafit) -> Objective:
        radius = self._default_radius if self.radius is None else check_number("radius", self.radius, ends="()")
        return Constrained(datafit, radius)

    def _kernel_task(self, X: Matrix, y: Array, c: Array) -> KernelTask:
        targets = datafit_of(self.loss, y, c)[1] if self.radius is None else y
        self._default_radius = 10 * target_scaling(targets, c, standardize=True)[1]
        return super()._kernel_task(X, y, c)


@dataclass(eq=False, repr=False, kw_only=True)
class _AttackedKernelRegressor(KernelRegressor):
    gamma: float = 0.01

    def _own_gamma(self) -> float:
        return check_number("gamma", self.gamma)

    def _own_reach(self) -> float:
        return self.gamma * self.rkhs_norm_


class AdversarialKernelRegressor(_AttackedKernelRegressor):
    """Minimise the worst-case loss when each feature vector k(x_i, .) may move by gamma.

        sum_i c_i max(L(r_i + t), L(r_i - t)),    r_i = f(x_i) + b - y_i,    t = gamma |f|.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    gamma : float
        How far each feature vector may move, in the RKHS norm. The RBF kernel's own gamma belongs in `kernel_params`.
    kernel, kernel_params, n_components, random_state : optional
        The kernel and its approximation, as in `PenalizedKernelRegressor`, whose attributes a fit sets too.
    fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg import AdversarialKernelRegressor
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> model = AdversarialKernelRegressor(gamma=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[-1.57], [1.57]]).round(1).tolist()
    [-1.0, 1.0]
    """

    def _objective(self, datafit: Datafit) -> Objective:
        return Adversarial(datafit)


@dataclass(eq=False, repr=False, kw_only=True)
class SmoothAdversarialKernelRegressor(_AttackedKernelRegressor):
    """Minimise the smooth adversarial loss of Mao, Mohri and Zhong, when each feature vector may move by gamma.

        sum_i c_i L(r_i) + tau t,    r_i = f(x_i) + b - y_i,    t = gamma |f|.

    Parameters
    ----------
    loss : str or Loss
        The convex loss L, or the name of a built-in one, such as "huber".
    gamma : float
        How far each feature vector may move, in the RKHS norm. The RBF kernel's own gamma belongs in `kernel_params`.
    tau : float
        The penalty weight of t, the most that the attacker can move a prediction.
    kernel, kernel_params, n_components, random_state : optional
        The kernel and its approximation, as in `PenalizedKernelRegressor`, whose attributes a fit sets too.
    fit_intercept, solver, tol, max_iter : optional
        As in `AdversarialRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg import SmoothAdversarialKernelRegressor
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> model = SmoothAdversarialKernelRegressor("absolute", gamma=0.01, tau=2).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[-1.57], [1.57]]).round(1).tolist()
    [-1.0, 1.0]
    """

    tau: float = 1.0

    def _objective(self, datafit: Datafit) -> Objective:
        return Smooth(datafit, check_number("tau", self.tau))
