"""scikit-learn's metadata routing. Requests are kept as plain data, so a model loads without it."""

from __future__ import annotations

import inspect
from typing import Any, TypeVar

Requester = TypeVar("Requester")

ROUTED_METHODS = ("fit", "partial_fit", "score")
UNCHANGED = "$UNCHANGED$"  # the value of sklearn.utils.metadata_routing.UNCHANGED


def routing_of(estimator: Any) -> Any:
    from sklearn.utils.metadata_routing import MetadataRequest

    routing = MetadataRequest(owner=type(estimator).__name__)
    for method in ROUTED_METHODS:
        for name, alias in _requests_of(estimator, method).items():
            getattr(routing, method).add_request(param=name, alias=alias)
    return routing


def request(estimator: Requester, method: str, requests: dict[str, bool | str | None]) -> Requester:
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
    return estimator


def _requests_of(estimator: object, method: str) -> dict[str, bool | str | None]:
    parameters = inspect.signature(getattr(estimator, method)).parameters.values() if hasattr(estimator, method) else ()
    names = [p.name for p in parameters if p.name not in ("X", "y") and p.kind is not p.VAR_KEYWORD]
    return dict.fromkeys(names) | _stored(estimator).get(method, {})


def _stored(estimator: object) -> dict[str, dict[str, bool | str | None]]:
    return vars(estimator).get("_requests") or {}
