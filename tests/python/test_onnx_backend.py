"""ONNX's own runner on nncc.backend. All node tests run through the command, elsewhere."""

import unittest
import warnings

import onnx.backend.test


def test_onnx_s_runner_accepts_the_backend(api):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        runner = onnx.backend.test.BackendTest(api.backend)
    tests = runner.test_cases["OnnxBackendNodeModelTest"]
    names = ["basic_conv_with_padding", "gemm_all_attributes", "reshape_negative_dim", "top_k"]
    result = unittest.TestResult()
    unittest.TestSuite(tests(f"test_{name}_cpu") for name in names).run(result)
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (4, [], [], [])
