"""scikit-learn's metadata routing. Requests are kept as plain data, so a model loads without it."""

from __future__ import annotations

import inspect
from typing import Any, Self

ROUTED_METHODS = ("fit", "partial_fit", "score")
UNCHANGED = "$UNCHANGED$"  # the value of sklearn.utils.metadata_routing.UNCHANGED


class RequestsMetadata:
    _requests: dict[str, dict[str, bool | str | None]] | None = None  # replaced, never changed

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata scikit-learn should route to `fit`, as in `sample_weight=True`."""
        return self._request("fit", requests)

    def get_metadata_routing(self) -> Any:
        """The requests, for scikit-learn's meta-estimators."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in ROUTED_METHODS:
            for name, alias in self._requests_of(method).items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _requests_of(self, method: str) -> dict[str, bool | str | None]:
        parameters = inspect.signature(getattr(self, method)).parameters.values() if hasattr(self, method) else ()
        names = [p.name for p in parameters if p.name not in ("X", "y") and p.kind is not p.VAR_KEYWORD]
        return dict.fromkeys(names) | (self._requests or {}).get(method, {})

    def _request(self, method: str, requests: dict[str, bool | str | None]) -> Self:
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("Metadata routing is off. Call sklearn.set_config(enable_metadata_routing=True) first.")
        current = self._requests_of(method)
        for name, alias in requests.items():
            if name not in current:
                raise TypeError(f"{method} takes no metadata called {name!r}. It takes {list(current)}.")
            if alias != UNCHANGED:
                if not (isinstance(alias, bool | None) or (isinstance(alias, str) and alias.isidentifier())):
                    raise ValueError(f"The request for {name!r} must be True, False, None or a name. Got {alias!r}.")
                current[name] = alias
        self._requests = (self._requests or {}) | {method: current}
        return self
