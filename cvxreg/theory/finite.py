"""The quantities of the paper's Section 2 as finite sums."""

import numpy as np
from numpy.typing import ArrayLike

from cvxreg.base.arrays import Array
from cvxreg.base.parameters import check_number
from cvxreg.losses import Loss
from cvxreg.losses.lookup import checked_loss
from cvxreg.theory.consistency import noise_mass
from cvxreg.theory.inputs import finite_array, finite_values, probabilities_of, residual_loss

_ROUNDING = 1e-13  # relative; y - mu is not exact, and an outcome meant to lie at delta from the mean should count
_ZOOM = 8  # each grid of the search for a minimiser is this much finer than the last
_GRIDS = 18  # 8^18 = 2^54, which exhausts double precision


class FiniteDistribution:
    """A distribution of x and y with finitely many values, on which the paper's definitions are finite sums.

    Parameters
    ----------
    outcomes : array of shape (n, m)
        The values that y takes at each of n inputs. A flat list means one input.
    probabilities : array of shape (n, m) or (m,), optional
        Their probabilities given the input, equal by default.
    bound : float
        The B with |y| <= B.
    weights : array of shape (n,), optional
        The inputs' probabilities, equal by default.

    Examples
    --------
    >>> from cvxreg import theory
    >>> data = theory.FiniteDistribution([[0, 2], [-1, -1]], bound=2, weights=[0.25, 0.75])
    >>> data.mean.tolist()
    [1.0, -1.0]
    >>> data.regret("squared", [1, 1])
    3.0
    """

    def __init__(
        self,
        outcomes: ArrayLike,
        probabilities: ArrayLike | None = None,
        *,
        bound: float,
        weights: ArrayLike | None = None,
    ) -> None:
        self.bound = check_number("bound", bound, ends="()")
        self.outcomes = np.atleast_2d(self._bounded("outcomes", outcomes, 1, 2))
        self.probabilities = probabilities_of("probabilities", probabilities, self.outcomes.shape)
        self.weights = probabilities_of("weights", weights, self.outcomes.shape[:1])

    def __repr__(self) -> str:
        return (
            f"FiniteDistribution({self.outcomes.tolist()}, {self.probabilities.tolist()}, "
            f"bound={self.bound}, weights={self.weights.tolist()})"
        )

    @property
    def mean(self) -> Array:
        """mu(x) = E[y | x], at each input."""
        return np.sum(self.probabilities * self.outcomes, axis=1)

    def conditional_error(self, loss: str | Loss, h: ArrayLike) -> Array:
        """C(h, x) = E[L(h(x) - y) | x], at each input.

        Parameters
        ----------
        loss : str or Loss
            The loss L, or the name of a built-in one.
        h : float or array of shape (n,)
            The hypothesis: its prediction at each input, or one for all, with |h| <= B.

        Returns
        -------
        array of shape (n,)
            The error at each input.
        """
        return self._errors(residual_loss(loss), self._hypothesis(h))

    def conditional_regret(self, loss: str | Loss, h: ArrayLike, hypotheses: ArrayLike | None = None) -> Array:
        """C(h, x) - inf_H C(., x), at each input.

        Parameters
        ----------
        loss : str or Loss
            The loss L, or the name of a built-in one.
        h : float or array of shape (n,)
            The hypothesis: its prediction at each input, or one for all, with |h| <= B.
        hypotheses : array of shape (k, n), optional
            A finite set H, one hypothesis in each row. By default every function bounded by B.

        Returns
        -------
        array of shape (n,)
            The regret at each input.
        """
        loss = checked_loss(residual_loss(loss))
        h = self._hypothesis(h)
        least = self._candidates(loss, hypotheses, h).min(axis=0)
        return np.maximum(self._errors(loss, h) - least, 0)

    def regret(self, loss: str | Loss, h: ArrayLike) -> float:
        """E(h) minus the least error of any function bounded by B: what a consistency bound compares.

        Parameters
        ----------
        loss : str or Loss
            The loss L, or the name of a built-in one.
        h : float or array of shape (n,)
            The hypothesis: its prediction at each input, or one for all, with |h| <= B.

        Returns
        -------
        float
            The mean conditional regret.
        """
        return float(self.weights @ self.conditional_regret(loss, h))

    def estimation_error(self, loss: str | Loss, h: ArrayLike, hypotheses: ArrayLike | None = None) -> float:
        """E(h) - inf_H E, where E(h) = E_x C(h, x).

        Parameters
        ----------
        loss : str or Loss
            The loss L, or the name of a built-in one.
        h : float or array of shape (n,)
            The hypothesis: its prediction at each input, or one for all, with |h| <= B.
        hypotheses : array of shape (k, n), optional
            A finite set H, one hypothesis in each row. By default every function bounded by B.

        Returns
        -------
        float
            How much worse h is than the best of H.
        """
        loss = checked_loss(residual_loss(loss))
        h = self._hypothesis(h)
        excess = self._errors(loss, h) - self._candidates(loss, hypotheses, h)
        return max(float(np.max(excess @ self.weights)), 0.0)

    def minimizability_gap(self, loss: str | Loss, hypotheses: ArrayLike | None = None) -> float:
        """inf_H E_x C(h, x) - E_x inf_H C(h, x).

        Parameters
        ----------
        loss : str or Loss
            The loss L, or the name of a built-in one.
        hypotheses : array of shape (k, n), optional
            A finite set H, one hypothesis in each row. By default every function bounded by B.

        Returns
        -------
        float
            What is lost by using one member of H at all inputs.
        """
        errors = self._candidates(checked_loss(residual_loss(loss)), hypotheses)
        return float(np.min((errors - errors.min(axis=0)) @ self.weights))

    def p_min(self, loss: str | Loss) -> float | None:
        """The p_min that `consistency_bound` defines for `loss`, or None if it uses none.

        Raises ValueError unless the noise is symmetric at every input, which all those bounds assume.

        Parameters
        ----------
        loss : str or Loss
            The loss L, or the name of a built-in one.

        Returns
        -------
        float or None
            The largest p_min that holds at every input.
        """
        loss = checked_loss(residual_loss(loss))
        slack = _ROUNDING * self.bound
        masses = []
        for i in np.flatnonzero(self.weights):
            noise = self.outcomes[i] - self.mean[i]
            probabilities = self.probabilities[i]
            if not _is_symmetric(noise, probabilities, slack):
                raise ValueError(f"The consistency bounds need symmetric noise, and that of input {i} is not.")
            order = np.argsort(np.abs(noise))
            masses.append(noise_mass(loss, np.abs(noise)[order], probabilities[order], self.bound, slack))
        needed = [mass for mass in masses if mass is not None]
        return float(min(*needed, 0.5)) if needed else None

    def _errors(self, loss: Loss, predictions: Array) -> Array:
        """C at predictions of shape (..., inputs)."""
        values = finite_values(loss, predictions[..., None] - self.outcomes, 2 * self.bound)
        return np.sum(self.probabilities * values, axis=-1)

    def _candidates(self, loss: Loss, hypotheses: ArrayLike | None, member: Array | None = None) -> Array:
        """C(h, x), with one row for each h that may be the best of H. H must contain `member`."""
        if hypotheses is None:
            return self._least_errors(loss)[None]
        rows = self._bounded("hypotheses", hypotheses, 2)
        if rows.shape[1] != self.weights.size:
            raise ValueError(f"hypotheses needs one column for each of {self.weights.size} inputs, got {rows.shape}.")
        if member is not None and not (np.abs(rows - member) <= _ROUNDING * self.bound).all(axis=1).any():
            raise ValueError("h must be one of the rows of hypotheses.")
        return self._errors(loss, rows)

    def _least_errors(self, loss: Loss) -> Array:
        """The least C(., x) over [-B, B]. C is convex, so a minimiser lies within a step of a grid's best point."""
        best = np.zeros_like(self.weights)
        steps = np.linspace(-1, 1, 2 * _ZOOM + 1)[:, None]
        inputs = np.arange(self.weights.size)
        for radius in self.bound / float(_ZOOM) ** np.arange(_GRIDS):
            grid = np.clip(best + radius * steps, -self.bound, self.bound)
            best = grid[self._errors(loss, grid).argmin(axis=0), inputs]
        found, at_mean = self._errors(loss, np.array([best, self.mean]))
        # Under Theorem 4 the mean is a minimiser, and the search must not beat it by rounding alone.
        return np.where(found < at_mean - _ROUNDING * np.abs(at_mean), found, at_mean)

    def _hypothesis(self, h: ArrayLike) -> Array:
        predictions = self._bounded("h", h, 0, 1)
        if predictions.ndim and predictions.shape != self.weights.shape:
            raise ValueError(f"h needs one prediction for each of {self.weights.size} inputs, got {predictions.size}.")
        return np.broadcast_to(predictions, self.weights.shape)

    def _bounded(self, name: str, values: ArrayLike, *ndims: int) -> Array:
        array = finite_array(name, values, *ndims)
        if np.abs(array).max() > self.bound * (1 + _ROUNDING):
            raise ValueError(f"{name} must lie within bound = {self.bound:g}, but reaches {np.abs(array).max():g}.")
        return array


def _is_symmetric(noise: Array, probabilities: Array, slack: float) -> bool:
    """Whether P(z <= s) = P(-z <= s) just past every atom of z and of -z."""
    signed = np.concatenate([noise, -noise])
    mass = np.concatenate([probabilities, -probabilities])
    order = np.argsort(signed)
    last_of_atom = np.diff(signed[order], append=np.inf) > slack
    return bool(np.all(np.abs(np.cumsum(mass[order])[last_of_atom]) <= 1e-12))
