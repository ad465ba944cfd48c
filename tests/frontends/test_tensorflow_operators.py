"""Every TensorFlow operator, against NumPy. The cases of a group share one graph."""

import pytest

import graph_cases_arithmetic as arithmetic
import graph_cases_control as control
import graph_cases_detection as detection
import graph_cases_layers as layers
import graph_cases_movement as movement
import graph_cases_signals as signals
import random_cases
from checkpoints import save_folder
from graph_cases import Graph
from harness import documented_operators
from operator_cases import assert_all_agree

GROUPS = {
    "unary": arithmetic.UNARY,
    "binary": arithmetic.BINARY,
    "reductions": arithmetic.REDUCTIONS,
    "windows": layers.WINDOWS,
    "products": layers.PRODUCTS,
    "normalizations": layers.NORMALIZATIONS,
    "resizes": layers.RESIZES,
    "fake_quantization": layers.FAKE_QUANTIZATION,
    "cells": layers.CELLS,
    "movement": movement.MOVEMENT,
    "indexing": movement.INDEXING,
    "scatters": movement.SCATTERS,
    "blocks": movement.BLOCKS,
    "constants": movement.CONSTANTS,
    "searches": movement.SEARCHES,
    "signals": signals.SIGNALS,
    "detection": detection.DETECTION,
    "categories": detection.CATEGORIES,
    "loops": control.LOOPS,
    "lists": control.LISTS,
    "arrays": control.ARRAYS,
}


def check(nncc, path, graph):
    outputs = [f"--output={name}" for name in graph.expected]
    assert_all_agree(nncc.run(path, graph.feeds, *outputs), graph.expected)


@pytest.mark.parametrize("group", GROUPS)
def test_operators(nncc, group):
    graph = Graph(GROUPS[group])
    (nncc.folder / "graph.pbtxt").write_text(graph.text())
    check(nncc, "graph.pbtxt", graph)


def test_operators_on_variables(nncc):
    graph = Graph(control.VARIABLES)
    control.add_restore_nodes(graph)
    check(nncc, save_folder(nncc, graph.text(), control.STORED, [(None, None)]), graph)


def test_every_documented_operator_has_a_case():
    graphs = map(Graph, [*GROUPS.values(), control.VARIABLES])
    tested = {name for graph in graphs for name in graph.operators}
    tested |= {op.name for op, _ in random_cases.TENSORFLOW}
    assert set().union(*documented_operators("TensorFlow").values()) - tested == set()
