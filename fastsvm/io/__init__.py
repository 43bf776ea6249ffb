"""Data files and model files. docs/formats.md describes them."""

from fastsvm.io._exports import to_c, to_onnx
from fastsvm.io._liblinear import read_liblinear_model, write_liblinear_model
from fastsvm.io._libsvm import read_libsvm_model, write_libsvm_model
from fastsvm.io._svmlight_reader import iter_svmlight_file, load_svmlight_file, load_svmlight_files
from fastsvm.io._svmlight_writer import dump_svmlight_file
from fastsvm.io._table import read_table

__all__ = [
    "dump_svmlight_file",
    "iter_svmlight_file",
    "load_svmlight_file",
    "load_svmlight_files",
    "read_liblinear_model",
    "read_libsvm_model",
    "read_table",
    "to_c",
    "to_onnx",
    "write_liblinear_model",
    "write_libsvm_model",
]
