"""What a loss is: one formula, and optional shortcuts."""

import copy
import inspect
import math
from abc import ABC
from typing import Any, Self

import cvxpy as cp
import numpy as np

from cvxreg.base.arrays import Array

_FORMULAS = ("expression", "value")
_SHORTCUTS = ("conjugate", "slope_range", "derivatives", "skew", "dead_zone")


class Loss(ABC):  # noqa: B024 (either of two methods will do, so neither is abstract)
    """A convex function L of the residual r = prediction - y.

    A subclass defines `value`, or `expression`, or both. Either is enough for the native solver and for a duality gap;
    CVXPY needs `expression`. The other members are shortcuts for what is otherwise worked out from the values. Public
    instance attributes are the loss's parameters.

    Examples
    --------
    >>> import numpy as np
    >>> from cvxreg import AdversarialRegressor
    >>> from cvxreg.losses import Loss
    >>> class Fair(Loss):
    ...     def value(self, residual):
    ...         return np.abs(residual) - np.log1p(np.abs(residual))
    >>> model = AdversarialRegressor(Fair(), gamma=0.1).fit([[0.0], [1.0], [2.0]], [0.0, 1.0, 3.0])
    >>> model.duality_gap_ < 1e-6
    True
    """

    _has_defaults = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if not any(_is_offered(cls, name) for name in _FORMULAS):
            raise TypeError(f"{cls.__name__} needs a formula: define `value` in NumPy, or `expression` in CVXPY.")
        if (args or kwargs) and cls.__init__ is object.__init__:  # object's own check is off once __new__ is defined
            raise TypeError(f"{cls.__name__}() takes no arguments")
        return super().__new__(cls)

    def value(self, residual: Array) -> Array:
        """L(r), elementwise, in NumPy."""
        residual = np.asarray(residual, dtype=float)
        return self._evaluated(self.expression(cp.Constant(residual.ravel()))).reshape(residual.shape)

    @staticmethod
    def _evaluated(expression: cp.Expression) -> Array:
        values = np.ravel(expression.value)
        for constraint in expression.domain:  # CVXPY would evaluate inv_pos(-1) as -1
            if constraint.shape == values.shape:
                values = np.where(constraint.expr.value > 0, np.inf, values)
        return values

    def expression(self, residual: cp.Expression) -> cp.Expression:
        """L(r), elementwise, as a convex CVXPY expression."""
        raise ValueError(f"CVXPY needs an `expression` method, and {self!r} defines only `value`.")

    def conjugate(self, slope: Array) -> Array:
        """L*(u) = sup_r (u r - L(r)), elementwise, for u within `slope_range`."""
        raise NotImplementedError

    @property
    def slope_range(self) -> tuple[float, float]:
        """The limits of L'(r) at minus and plus infinity, which bound the domain of `conjugate`."""
        return -math.inf, math.inf

    def derivatives(self, size: Array) -> tuple[Array, Array]:
        """(f', f'') of the smooth convex f that equals L to the right of `dead_zone`, up to L's largest slope.

        The solver adds the flat part and the linear tail itself: for the Huber loss f(m) = m^2 / 2 on the whole line.
        """
        raise NotImplementedError

    @property
    def skew(self) -> float | None:
        """The k > 0 with L(-r) = L(k r) for all r >= 0, or None. By default, 1 if L is symmetric on a wide grid."""
        sizes = np.geomspace(1e-12, 1e12, 241)
        with np.errstate(all="ignore"):
            return 1.0 if np.allclose(self.value(-sizes), self.value(sizes), rtol=1e-12, atol=1e-15) else None

    @property
    def dead_zone(self) -> float:
        """The largest r with L(r) = L(0), for a loss that has `derivatives`."""
        return 0.0

    def validate(self) -> None:  # noqa: B027 (optional)
        """Raise ValueError if a parameter is out of range."""

    def offers(self, method: str) -> bool:
        """Whether this loss defines the optional `method`."""
        return _is_offered(type(self), method)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The loss's parameters, through which scikit-learn reaches names such as `loss__delta`."""
        names = [*vars(self), *getattr(self, "__slots__", ())]
        return {name: getattr(self, name) for name in names if not name.startswith("_")}

    def set_params(self, **params: Any) -> Self:
        """Change parameters in place."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise ValueError(f"{self!r} has no parameter {name!r}; it has {', '.join(known) or 'none'}.")
            object.__setattr__(self, name, value)  # also in a frozen dataclass
        self.validate()
        return self

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Keep a subclass with a new formula from inheriting facts about an older one.

        A mixin has no formula of its own, so what it defines is taken to be about the subclass's.
        """
        super().__init_subclass__(**kwargs)
        kind = _kind(cls)
        lineage = [base for base in cls.__mro__ if base not in (Loss, kind)]
        authors = [base for base in lineage if any(_defines(base, name) for name in _FORMULAS)]
        # To add `value` to an inherited `expression` is only to speed it up, and `check_loss` compares the two.
        author = next((base for base in authors if _defines(base, "expression")), authors[0] if authors else None)
        if author is None:
            return
        older = lineage[lineage.index(author) + 1 :]
        outdated = [base for base in older if issubclass(base, Loss) and any(map(authors.__contains__, base.__mro__))]
        current = [base for base in lineage if base not in outdated and not _only_through(base, outdated, cls)]
        for name in (*_FORMULAS, *_SHORTCUTS):
            source = next((base for base in current if _defines(base, name)), kind)
            if inspect.getattr_static(cls, name) is not inspect.getattr_static(source, name):
                setattr(cls, name, inspect.getattr_static(source, name))

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({params})"


def _kind(cls: type) -> type:
    """The class whose methods are only defaults: `Loss`, or `PredictionLoss` for its subclasses."""
    return next(base for base in cls.__mro__ if vars(base).get("_has_defaults"))


def _is_offered(cls: type, name: str) -> bool:
    return getattr(cls, name) is not getattr(_kind(cls), name)


def _defines(base: type, name: str) -> bool:
    """Whether the class's own body gives `name` a meaning other than the default."""
    return name in vars(base) and not (issubclass(base, Loss) and not _is_offered(base, name))


def _only_through(base: type, outdated: list[type], cls: type) -> bool:
    """Whether `base` is a mixin that `cls` has only from a loss with an older formula."""
    return base not in cls.__bases__ and any(issubclass(loss, base) for loss in outdated)
