"""SVDD's function, where K(x, x) varies."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from fastsvm._kernels.tiles import BoundTiles
from fastsvm._model.expansion import KernelExpansion
from fastsvm._runtime.arrays import Data, is_sparse, to_csr

CENTRE_ROUNDING = 1e-15  # relative to the centre's length


class Sphere(KernelExpansion):
    """An expansion, plus `own_weight` K(x, x)."""

    __slots__ = ()

    @property
    def mass(self) -> float:
        """The sum of the fit's coefficients."""
        return _total(self.coefficients) if self.total is None else self.total

    @property
    def own_weight(self) -> float:
        return -self.mass / 2


class Ball(Sphere):
    """The linear kernel's sphere: f(x) = `own_weight` (|x - centre|^2 - `squared_radius`).

    The expansion stands for the same function, but far from the origin its terms would cancel.
    """

    __slots__ = ()

    @classmethod
    def of(cls, expansion: KernelExpansion, radius: float) -> Self:
        return cls(*expansion)._replace(radius=radius)

    @classmethod
    def from_centred(cls, expansion: KernelExpansion, radius: float, bound: BoundTiles) -> Self:
        """The ball of a fit on rows that had `bound.centre` taken off."""
        taken_off = bound.columns.widened(to_csr(bound.centre[None])) if is_sparse(bound.X) else bound.centre
        normals = expansion.normals + _total(expansion.coefficients) * taken_off
        ball = cls(*expansion)._replace(normals=normals)
        rounding = CENTRE_ROUNDING * math.sqrt(ball._squared_length)
        ball = ball._replace(radius=radius + rounding)  # so that the boundary's rows stay inside
        return ball._replace(intercepts=np.array([ball._implied_intercept]))

    @property
    def centre(self) -> Data:
        """The centre, as a matrix of one row."""
        return self.collapsed / (-2 * self.own_weight)

    @property
    def squared_radius(self) -> float:
        """The square of `radius`, moved by any change that was made to the intercept.

        The intercept alone has too few digits to give it.
        """
        change = self.intercepts[0] - self._implied_intercept
        return float(self.radius * self.radius - change / self.own_weight)

    @property
    def value_at_centre(self) -> float:
        return -self.own_weight * self.squared_radius

    @property
    def _squared_length(self) -> float:
        centre = self.centre
        return _total(centre.power(2) if is_sparse(centre) else np.square(centre))

    @property
    def _implied_intercept(self) -> float:
        return self.own_weight * (self._squared_length - self.radius * self.radius)


def _total(values: Data) -> float:
    """The sum, correctly rounded, so that it is the same on every machine."""
    return math.fsum((values.data if is_sparse(values) else values).ravel().tolist())
