"""Enters an estimator's class in skl2onnx's registry at the moment that skl2onnx looks for it.

skl2onnx converts a wrapper's part through `registry[type(part)]`, and asks the part nothing first. So the class's hash
is the only code of ours that is sure to run in time, whichever package was imported first. The alternative is a hook in
`sys.meta_path`, which every import of every program would pass through.
"""

import sys
from abc import ABCMeta

_registered: set[int] = set()  # ids, since a set of classes would hash them. skl2onnx keeps each class alive


class KnownToSkl2onnx(ABCMeta):  # as sklearn.svm's classes are, so abstract mix-ins suit both
    __doc__ = vars(type)["__doc__"]  # anything else here would hide each estimator's docstring from help()

    def __hash__(cls) -> int:
        if id(cls) not in _registered and hasattr(sys.modules.get("skl2onnx"), "update_registered_converter"):
            from fastsvm._export.skl2onnx import register

            _registered.add(id(cls))  # first, since registering hashes the class
            register(cls)
        return type.__hash__(cls)
