"""What each of skl2onnx's converters for wrappers has to get from a classifier inside.

They all take a label and one matrix from a part, but they read that matrix in different ways, and seldom pass an
option down a Pipeline or a search. So a part finds its wrapper, and gives what makes the graph agree with it.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline

TUNED: Any = getattr(model_selection, "TunedThresholdClassifierCV", ())  # from scikit-learn 1.5 on
PASS_ON = (Pipeline, model_selection.GridSearchCV, TUNED)  # these give their last part's outputs as their own


class Content(Enum):
    """What is in the matrix that a classifier gives beside its label."""

    PROBABILITIES = auto()
    SCORES = auto()  # for two classes, -f and f
    SQUASHED = auto()  # the scores, mapped into (0, 1) so that 0 becomes a half
    WINNER = auto()  # 1 for the predicted class, and 0 for the others
    PLACE = auto()  # the predicted class's, in a single column


class Request(NamedTuple):
    content: Content
    is_second_only: bool = False  # of two classes' columns


class Threshold(NamedTuple):
    """Of two classes, the one at `place` is predicted where its column of `content` reaches `value`."""

    content: Content
    place: int
    value: float


STACKED = {"predict_proba": Content.PROBABILITIES, "decision_function": Content.SCORES, "predict": Content.PLACE}


def nesting(scope: Any, estimator: Any) -> list[Any]:
    """The estimator, and the wrappers around it from the inside out, up to the first that reads its outputs."""
    chain = [estimator]
    for operator in reversed(scope.operators.values()):  # a wrapper is declared before its parts
        if any(part is chain[-1] for part in _parts(operator.raw_operator)):
            chain.append(operator.raw_operator)
            if not isinstance(chain[-1], PASS_ON):
                break
    return chain


def _parts(wrapper: Any) -> list[Any]:
    """The fitted estimators in a wrapper, with those that they pass on."""
    if isinstance(wrapper, Pipeline):
        parts = [wrapper.steps[-1][1]]
    elif isinstance(wrapper, CalibratedClassifierCV):
        parts = [each.estimator for each in wrapper.calibrated_classifiers_]
    else:
        parts = list(getattr(wrapper, "estimators_", ()))
        parts += [getattr(wrapper, name, None) for name in ("estimator_", "best_estimator_", "final_estimator_")]
    return [each for part in parts for each in _passed_on(part)]


def _passed_on(part: Any) -> list[Any]:
    """A part, and any that it stands for: a Pipeline or a search may have no operator of its own."""
    return [part, *_parts(part)] if isinstance(part, PASS_ON) else [part]


def request_of(chain: list[Any], container: Any, has_probabilities: bool) -> Request | None:
    """What the last of a `nesting` needs. None if that is just what the estimator gives alone."""
    wrapper = chain[-1]
    if isinstance(wrapper, VotingClassifier):
        return Request(Content.WINNER if wrapper.voting == "hard" else Content.PROBABILITIES)
    if isinstance(wrapper, AdaBoostClassifier):
        adds_probabilities = getattr(wrapper, "algorithm", "SAMME") == "SAMME.R"  # before scikit-learn 1.6
        return Request(Content.PROBABILITIES if adds_probabilities else Content.WINNER)
    if isinstance(wrapper, CalibratedClassifierCV | OneVsOneClassifier):
        return Request(Content.SCORES)
    if not isinstance(wrapper, BaggingClassifier | OneVsRestClassifier | StackingClassifier):
        return None
    if isinstance(wrapper, StackingClassifier):
        for part, method in zip(wrapper.estimators_, wrapper.stack_method_, strict=True):
            if any(each is chain[0] for each in _passed_on(part)):
                return _stacked(wrapper, method)
    if container.get_options(wrapper).get("raw_scores"):
        return Request(Content.SCORES)
    if has_probabilities:
        return Request(Content.PROBABILITIES)
    # One-vs-rest takes what it gets for probabilities, and decides at a half.
    return Request(Content.SQUASHED if isinstance(wrapper, OneVsRestClassifier) else Content.SCORES)


def _stacked(stack: Any, method: str) -> Request:
    """What a stack needs of a part.

    Of two classes it keeps one column. Its converter drops the other only if all the parts give probabilities.
    """
    is_dropped_later = set(stack.stack_method_) == {"predict_proba"}
    return Request(STACKED[method], is_second_only=not is_dropped_later)


def threshold_of(chain: list[Any], has_probabilities: bool) -> Threshold | None:
    """Any tuned threshold around a part. Its converter passes the part's label on as it is, so the part applies it."""
    tuned = next((each for each in reversed(chain) if isinstance(each, TUNED)), None)
    if tuned is None:
        return None
    uses_probabilities = has_probabilities and tuned.response_method != "decision_function"
    positive = tuned._curve_scorer._get_pos_label()
    place = 1 if positive is None else list(tuned.classes_).index(positive)
    return Threshold(Content.PROBABILITIES if uses_probabilities else Content.SCORES, place, tuned.best_threshold_)


def refuse_lost_threshold(scope: Any, chain: list[Any]) -> None:
    """A tuned threshold further out than a `nesting` is on another wrapper's answers, which no part can change."""
    while not isinstance(chain[-1], PASS_ON) and len(chain) > 1:
        chain = nesting(scope, chain[-1])
        if any(isinstance(each, TUNED) for each in chain):
            raise ValueError(
                f"skl2onnx would lose a tuned threshold around a {type(chain[0]).__name__}. Around a sigmoid "
                "calibration with ensemble=False, use fastsvm.io.to_onnx."
            )


def mend_bagged_votes(chain: list[Any], container: Any, scope: Any, label: str) -> None:
    """Make a bag add up its votes over its parts. From opset 13 on, which we need, skl2onnx sums over the rows."""
    if not isinstance(chain[-1], BaggingClassifier):
        return
    for node in _downstream(container.nodes, label):  # there are none if the bag averages a matrix instead
        if node.op_type == "ReduceSum":
            axis = node.input[1]
            node.input[1] = scope.get_unique_variable_name("parts_axis")
            # A new constant 0 would leave the old one unused, of which onnxruntime warns.
            container.add_node("Sub", [axis, axis], [node.input[1]], op_version=container.target_opset)
            return


def _downstream(nodes: list[Any], name: str) -> Iterator[Any]:
    """The first node that reads a value, the first that reads that one's result, and so on."""
    for node in nodes:
        if name in node.input:
            yield node
            yield from _downstream(nodes, node.output[0])
            return
