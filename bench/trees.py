"""Races a random forest and a boosted model of 500 trees of depth 8 against ONNX Runtime.

usage: trees.py FOLDER      trains them there, unless their files exist
"""

import importlib
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nncc
from engines import open_session
from turns import ratio, take_turns

TREES, DEPTH, FEATURES, BATCH, CHECKED = 500, 8, 30, 1000, 100_000


def samples(count: int, seed: int) -> tuple[Any, Any]:
    x = np.random.default_rng(seed).standard_normal((count, FEATURES + 1), np.float32)
    mixed = np.sin(x @ np.random.default_rng(0).standard_normal((FEATURES + 1, 4)) / 4)
    return np.ascontiguousarray(x[:, 1:]), (mixed.sum(1) + x[:, 0] > 0).astype(int)


def train(kind: str) -> Any:
    x, y = samples(10_000, 1)
    if kind == "forest":
        ensemble, skl2onnx = map(importlib.import_module, ("sklearn.ensemble", "skl2onnx"))
        forest = ensemble.RandomForestClassifier(TREES, max_depth=DEPTH, n_jobs=-1, random_state=0)
        return skl2onnx.to_onnx(forest.fit(x, y), x[:1], options={"zipmap": False})
    xgboost, tools = map(importlib.import_module, ("xgboost", "onnxmltools"))
    boosted = xgboost.XGBClassifier(n_estimators=TREES, max_depth=DEPTH, learning_rate=0.05)
    types = [("X", tools.convert.common.data_types.FloatTensorType([None, FEATURES]))]
    return tools.convert_xgboost(boosted.fit(x, y), initial_types=types)


def call_each(run: Any, batches: Any) -> None:
    for batch in batches:
        run(batch)


def race(path: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        shape = (f"1..{BATCH}", FEATURES)
        model = nncc.compile(path, mcpu="native", threads=1, shape=shape, cache_dir=cache)
        seconds = time.perf_counter() - start
    session = open_session(path, 1)

    def peer(x: Any) -> Any:
        return session.run(None, {"X": x})

    batches = samples(CHECKED, 2)[0].reshape(-1, BATCH, FEATURES)
    wrong = sum(int((model(x)[0] != peer(x)[0]).sum()) for x in batches)
    print(f"{path.stem}: built in {seconds:.1f} s; {wrong} of {CHECKED} labels differ")
    # Each call has other rows, as in a service.
    for rows, calls in ((BATCH, batches[:4]), (1, batches[0, :, None])):
        runs = {"nncc": partial(call_each, model, calls), "peer": partial(call_each, peer, calls)}
        times, others = take_turns(runs).values()
        lead = ratio(others, times)
        own, other = (1e3 * min(each) / len(calls) for each in (times, others))
        print(f"  {rows} rows: nncc {own:.1f} µs, ONNX Runtime {other:.1f} µs, lead {lead:.2f}")
    if wrong:
        sys.exit("the result is wrong")


if __name__ == "__main__":
    for kind in ("forest", "boosted"):
        if not (path := Path(sys.argv[1], f"{kind}.onnx")).exists():
            path.write_bytes(train(kind).SerializeToString())
        race(path)
