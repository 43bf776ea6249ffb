"""A table's schema as a scikit-learn transformer."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from fastsvm._estimators.protocol import Component
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import STANDARD, Scaler
from fastsvm._model.schema import EXTRAS, check_steps, read_steps, store_extras
from fastsvm._model.table import ORDERS, Schema
from fastsvm._runtime.arrays import Array, Data, to_dense
from fastsvm._tables.apply import features_of
from fastsvm._tables.learn import learn
from fastsvm._tables.options import Options
from fastsvm._tables.read_frames import read_any
from fastsvm._validation.fields import Fields
from fastsvm._validation.names import column_labels, is_frame
from fastsvm._validation.parameters import FLAG, NONE, Constraint, check_parameter, one_of

SCALERS = {"standard": (STANDARD,), "minmax": (Scaler("range", only_numeric=True),), None: ()}
CONTAINERS = NONE | one_of("default", "pandas", "polars")


def _is_column(value: Any) -> bool:
    return isinstance(value, str | int | np.integer) and not isinstance(value, bool)


def _are_columns(value: Any) -> bool:
    return _is_column(value) or (hasattr(value, "__len__") and all(map(_is_column, value)))


COLUMNS = NONE | Constraint("a list of columns' names, or of their positions from 1", _are_columns)


class TableEncoder(Component):
    """Turns a raw table into features: text is one-hot encoded, dates become numbers, and gaps are filled.

    It reads frames of pandas, polars and Arrow, lists of dicts, and matrices, as the command reads a file. All that
    `fit` decides is kept, and a later cell that does not suit it is an error. Columns match by name, in any order. A
    Pipeline of this and an SVM can be saved, exported and explained as one model.

    Parameters
    ----------
    scale : "standard", "minmax" or None, default="standard"
        Scale the columns of numbers, dates and times to mean 0 and variance 1, or to [-1, 1]. Features of 0 and 1 stay
        as they are, and a column that was constant becomes 0.
    impute : bool, default=True
        Fill gaps with the training median or commonest category. A column of which a quarter or more was filled, in
        ten rows or more, gets a feature that says where. With False, a gap is an error.
    drop : list of str or int, default=()
        Columns to leave out, by name or by position from 1.
    categorical : list of str or int, default=()
        Columns to treat as categories even if they look like numbers, dates or identifiers.
    decimal : "." or ",", optional
        The decimal mark of any numbers that come as text. The default is to detect it.
    dates : "dmy", "mdy" or "ymd", optional
        The order in any dates that come as text, such as 01/02/03. The default is to detect it.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of str
        Their names, if they had any.

    Examples
    --------
    >>> from fastsvm import TableEncoder
    >>> rows = [{"size": 1, "colour": "red"}, {"size": 3, "colour": "blue"}]
    >>> encoder = TableEncoder().fit(rows)
    >>> encoder.get_feature_names_out().tolist()
    ['size', 'colour=blue', 'colour=red']
    >>> encoder.transform([{"colour": "red", "size": None}]).tolist()
    [[0.0, 0.0, 1.0]]
    """

    __module__ = "fastsvm"  # pickles name a class by its module, and only the public one is a promise
    _constraints: ClassVar[dict[str, Constraint]] = {
        "scale": NONE | one_of("standard", "minmax"),
        "impute": FLAG,
        "drop": COLUMNS,
        "categorical": COLUMNS,
        "decimal": NONE | one_of(".", ","),
        "dates": NONE | one_of(*ORDERS),
    }
    scale: str | None
    impute: bool
    drop: Any
    categorical: Any
    decimal: str | None
    dates: str | None

    def __init__(
        self,
        scale: str | None = "standard",
        *,
        impute: bool = True,
        drop: Any = (),
        categorical: Any = (),
        decimal: str | None = None,
        dates: str | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, categories, fill and scale.

        Parameters
        ----------
        X : data frame, list of dicts or matrix
            The training table, without its target.
        y : array-like, optional
            Only its name is used, if it has one: the command then finds the target's column by it.

        Returns
        -------
        self
            This encoder.
        """
        self._learn(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform` on the same table, which is read only once.

        Parameters
        ----------
        X : data frame, list of dicts or matrix
            The training table, without its target.
        y : array-like, optional
            Only its name is used, if it has one: the command then finds the target's column by it.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_features)
            As from `transform`.
        """
        return self._finish(self._learn(X, y), X)

    def transform(self, X: Any) -> Any:
        """The table's features.

        Parameters
        ----------
        X : data frame, list of dicts or matrix
            With the training table's columns. If they have names, others are ignored.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_features)
            It is sparse if the columns have over 200 categories in all. `set_output` can make it a frame.
        """
        schema = self._schema()
        cells = read_any(X, schema, skips_others=True)
        if not cells.names and len(cells.columns) != schema.width:
            raise ValueError(
                f"X has {len(cells.columns)} features, but TableEncoder is expecting {schema.width} features as input."
            )
        return self._finish(features_of(cells, schema), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each feature, such as `size`, `colour=red` or `size is missing`.

        Parameters
        ----------
        input_features : array-like of str, optional
            Names for the columns. If `fit` saw names, they must be those.

        Returns
        -------
        ndarray of str
            In the order of the features.
        """
        schema = self._schema()
        if input_features is not None:
            names = list(map(str, input_features))
            if hasattr(self, "feature_names_in_") and names != self.feature_names_in_.tolist():
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(names) != self.n_features_in_:
                raise ValueError(f"input_features should have length equal to {self.n_features_in_}, the columns'.")
            if not schema.has_header:
                pairs = zip(schema.columns, schema.positions, strict=True)
                schema = schema._replace(columns=[column._replace(name=names[k]) for column, k in pairs])
        return np.array(schema.feature_names, object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container that `transform` gives.

        Parameters
        ----------
        transform : "default", "pandas" or "polars", optional
            A frame is dense. None changes nothing.

        Returns
        -------
        self
            This encoder.
        """
        if check_parameter("set_output", "transform", transform, CONTAINERS):
            self._sklearn_output_config = {"transform": transform}
        return self

    def __sklearn_clone__(self) -> Self:
        """An estimator's clone keeps its steps, but here they are what was fitted."""
        twin = super().__sklearn_clone__()
        vars(twin).pop(EXTRAS, None)
        return twin

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        tags = utils.Tags(None, utils.TargetTags(required=False), utils.TransformerTags())
        tags.input_tags.string = True
        tags.input_tags.categorical = True
        tags.input_tags.allow_nan = bool(self.impute)
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The tags of scikit-learn before 1.6."""
        return {"X_types": ["2darray", "string", "categorical"], "allow_nan": bool(self.impute)}

    def _learn(self, X: Any, y: Any) -> Data:
        """Returns the features, not yet scaled."""
        self._check_parameters()
        options = Options(
            has_target=False,
            impute=bool(self.impute),
            drop=_listed(self.drop),
            categorical=_listed(self.categorical),
            decimal=self.decimal,
            dates=self.dates,
            voice="parameters",
        )
        cells = read_any(X, drop=options.drop)
        table = next(learn(iter([cells]), options))
        target = getattr(y, "name", None)
        are_numbers = all(isinstance(cells.columns[k], np.ndarray) for k in table.schema.positions)
        schema = table.schema._replace(target=target if isinstance(target, str) else "", reads_arrays=are_numbers)
        steps = Preprocessing(table=schema, scalers=SCALERS[self.scale]).with_scaling_from(table.X, "linear")
        fitted = store_extras(steps) | {"n_features_in_": cells.origins[-1] + 1}
        if cells.names:
            names = column_labels(X) if is_frame(X) else dict.fromkeys(key for record in X for key in record)
            fitted["feature_names_in_"] = np.array(list(map(str, names)), object)
            fitted["n_features_in_"] = len(names)
        self._adopt(fitted)
        return table.X

    def _steps(self) -> Preprocessing:
        self._require_fitted()
        return read_steps(vars(self)[EXTRAS])

    def _schema(self) -> Schema:
        schema = self._steps().table
        assert schema is not None
        return schema

    def _finish(self, features: Data, X: Any) -> Any:
        """Scaled, and in the container that was asked for."""
        scaling = self._steps().scaling
        if scaling:
            features = scaling.apply(features)
        default = sys.modules["sklearn"].get_config()["transform_output"] if "sklearn" in sys.modules else "default"
        container = vars(self).get("_sklearn_output_config", {}).get("transform", default)
        if container == "default":
            return features
        names = self.get_feature_names_out().tolist()
        if container == "polars":
            return import_module("polars").DataFrame(to_dense(features), names, orient="row")
        return import_module("pandas").DataFrame(to_dense(features), X.index if hasattr(X, "iloc") else None, names)

    def _check_model(self) -> None:
        extras = Fields(Fields(vars(self))[EXTRAS])
        check_steps(extras, Schema.from_stored(extras.attributes).features)


def _listed(columns: Any) -> list[str | int]:
    if columns is None:
        return []
    listed = [columns] if _is_column(columns) else columns
    return [each if isinstance(each, str) else int(each) for each in listed]
