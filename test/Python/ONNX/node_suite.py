# REQUIRES: onnx, slow
# RUN: %{package-python} %s
"""ONNX's own node tests. Each must pass, or be refused with a CompileError."""

import collections
import concurrent.futures
import os
import sys
import traceback
import warnings

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import tileweld
from tileweld.onnx import backend

LEAST_PASSING = 700


def as_arrays(values):
    return [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def run(case):
    try:
        prepared = backend.prepare(case.model, db=False)
        for inputs, expected in case.data_sets:
            results = prepared.run(as_arrays(inputs))
            Runner.assert_similar_outputs(list(map(np.asarray, as_arrays(expected))), results, case.rtol, case.atol)
    except tileweld.CompileError as error:
        return ("failed" if "by signal" in str(error) else "refused"), str(error)
    except Exception:
        return "failed", traceback.format_exc(-1)
    return "passed", ""


def main(cases):
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(run, cases))
    for case, (outcome, message) in zip(cases, outcomes, strict=True):
        if outcome != "passed":
            print(f"{case.name} {outcome}: {message}")
    counts = collections.Counter(outcome for outcome, _ in outcomes)
    print(dict(counts))
    return 1 if counts["failed"] or counts["passed"] < LEAST_PASSING else 0


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(main(load_model_tests(kind="node")))
