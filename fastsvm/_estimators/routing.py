"""scikit-learn's metadata routing. Requests are kept as plain data, so a model loads without it."""

import inspect
from collections.abc import Callable
from typing import Any

ROUTED_METHODS = ("fit", "partial_fit", "score")
UNCHANGED = "$UNCHANGED$"  # the value of sklearn.utils.metadata_routing.UNCHANGED


def get_metadata_routing(self: Any) -> Any:
    """The metadata requests, for scikit-learn's meta-estimators.

    Returns
    -------
    sklearn.utils.metadata_routing.MetadataRequest
        What `fit`, `partial_fit` and `score` ask for.
    """
    from sklearn.utils.metadata_routing import MetadataRequest

    routing = MetadataRequest(owner=type(self).__name__)
    for method in ROUTED_METHODS:
        for name, alias in _requests_of(self, method).items():
            getattr(routing, method).add_request(param=name, alias=alias)
    return routing


def request_setter(method: str) -> Callable[..., Any]:
    """Makes `set_fit_request` and its like."""

    def setter(self: Any, **requests: bool | str | None) -> Any:
        """Say which metadata scikit-learn should route to the method in this one's name. Routing must be on.

        Parameters
        ----------
        **requests : bool, str or None
            By argument, as in `sample_weight=True`: True to take it, False to go without, None to make passing
            it an error, or another name to take it from.

        Returns
        -------
        self
            This estimator.
        """
        _request(self, method, requests)
        return self

    setter.__name__ = setter.__qualname__ = f"set_{method}_request"
    return setter


def _request(estimator: object, method: str, requests: dict[str, bool | str | None]) -> None:
    from sklearn import get_config

    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError("Metadata routing is off. Call sklearn.set_config(enable_metadata_routing=True) first.")
    current = _requests_of(estimator, method)
    for name, alias in requests.items():
        if name not in current:
            raise TypeError(f"{method} takes no metadata called {name!r}. It takes {list(current)}.")
        if alias != UNCHANGED:
            if not (isinstance(alias, bool | None) or (isinstance(alias, str) and alias.isidentifier())):
                raise ValueError(f"The request for {name!r} must be True, False, None or a name. Got {alias!r}.")
            current[name] = alias
    vars(estimator)["_requests"] = _stored(estimator) | {method: current}  # a new dict, since clones share the old


def _requests_of(estimator: object, method: str) -> dict[str, bool | str | None]:
    """Each kind of metadata that the method takes, with the request that was made for it, or None."""
    names = []
    if hasattr(estimator, method):
        parameters = inspect.signature(getattr(estimator, method)).parameters.values()
        names = [p.name for p in parameters if p.name not in ("X", "y") and p.kind is not p.VAR_KEYWORD]
    return dict.fromkeys(names) | _stored(estimator).get(method, {})


def _stored(estimator: object) -> dict[str, dict[str, bool | str | None]]:
    return vars(estimator).get("_requests") or {}
