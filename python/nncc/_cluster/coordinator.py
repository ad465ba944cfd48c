"""Submits the shares, and passes on what comes back. Dask does the scheduling and the retrying."""

import asyncio
import contextlib
import logging
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, wait

from .._program import Error
from . import shares, worker

CONNECTION_SECONDS = 10
# For a batch system to start a first worker, or to replace the last.
PATIENCE_SECONDS = 300


class Coordinator:
    def __init__(self, request: Mapping[str, Any]) -> None:
        self.request = request
        self.topic = f"nncc-{uuid.uuid4().hex}"
        wishes = [wish["flags"] for wish in request["wishes"]]
        self.offers = worker.Offers(self.topic, request["version"], wishes)
        self.passed_on: set[str] = set()
        self.output = threading.Lock()

    def run(self) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        # The models are sent as part of the graph, so that the scheduler can send them again.
        warnings.filterwarnings("ignore", "Sending large graph")
        address = self.request["address"]
        try:
            self.client = Client(address, timeout=CONNECTION_SECONDS)
        except (OSError, ValueError) as error:
            message = f"cannot reach a Dask scheduler at {address!r}: {error}"
            raise Error(message, "start one with: dask scheduler") from None
        with self.client:
            try:
                self.client.subscribe_topic(self.topic, self.receive)
                self.install_offers()
                self.collect(self.submit(self.find_stations()))
            finally:
                with contextlib.suppress(Exception):
                    self.client.unregister_worker_plugin(self.topic)

    def note(self, text: str) -> None:
        if not self.request["quiet"]:
            print(f"note: {text}", file=sys.stderr, flush=True)

    def pass_on(self, line: str) -> None:
        """A share's lines come twice: as events, which can be lost, and as its result."""
        with self.output:
            if line not in self.passed_on:
                self.passed_on.add(line)
                print(line, end="", flush=True)

    def receive(self, event: tuple[float, Mapping[str, str]]) -> None:
        message = event[1]
        if "lost" in message:
            print(f"warning: lost {message['lost']}", file=sys.stderr, flush=True)
        elif '"models"' not in message["line"]:
            self.pass_on(message["line"])

    def install_offers(self) -> None:
        try:
            self.client.register_plugin(self.offers, name=self.topic)
        except Exception as error:
            message = f"the cluster cannot load nncc: {error}"
            raise Error(
                message, "pip install 'nncc[cluster]' for its scheduler and workers"
            ) from None

    def answers(self) -> dict[str, Any]:
        answers = self.client.run(worker.describe, self.topic, on_error="ignore")
        return {address: answer for address, answer in answers.items() if answer}

    def find_stations(self) -> dict[str, tuple[list[str], set[str]]]:
        """For each setting, its flags and the places that can measure it."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        if not (answers := self.answers()):
            self.note("waiting for the cluster's first worker")
        while not answers:
            if time.monotonic() > deadline:
                raise Error(f"the cluster has had no worker for {PATIENCE_SECONDS} s")
            time.sleep(1)
            answers = self.answers()
        stations: dict[str, tuple[list[str], set[str]]] = {}
        for index, wish in enumerate(self.request["wishes"]):
            willing = [answer for answer in answers.values() if index in answer["settings"]]
            if not willing:
                reasons = sorted({answer["reasons"][index] for answer in answers.values()})
                raise Error(
                    f"no worker can measure {wish['cpu'] or 'this'}: {'; '.join(reasons)}",
                    "-mcpu=native, for the CPUs that they have",
                )
            for answer in willing:
                setting = answer["settings"][index]
                stations.setdefault(setting, (wish["flags"], set()))[1].add(answer["station"])
        return stations

    def send_model(self, index: int) -> Future[Any]:
        model = self.request["models"][index]
        files = {name: Path(model[name]).read_bytes() for name in ("graph", "feed") if model[name]}
        return self.client.submit(dict, list(files.items()), key=f"{self.topic}-model-{index}")

    def submit(self, stations: Mapping[str, tuple[list[str], set[str]]]) -> dict[Future[Any], str]:
        weights = [dict(model["shares"]) for model in self.request["models"]]
        models = list(map(self.send_model, range(len(weights))))
        earlier = b"\n".join(Path(log).read_bytes() for log in self.request["logs"])
        futures: dict[Future[Any], str] = {}
        for setting, (flags, places) in stations.items():
            parts = shares.cut(weights, len(places))
            budgets: list[list[str]] = [[] for _ in parts]
            if (seconds := self.request["seconds"]) is not None:
                # A place that measures for several settings divides its time among them.
                seconds /= sum(bool(places & others) for _, others in stations.values())
                for budget, portion in zip(
                    budgets, shares.portions_of_time(parts, len(places)), strict=True
                ):
                    budget.append(f"--time={max(0.001, seconds * portion):f}s")
            if (trials := self.request["trials"]) is not None:
                for budget, count in zip(budgets, shares.trial_counts(parts, trials), strict=True):
                    budget.append(f"--trials={count}")
            self.note(f"{len(places)} of the workers can measure at once for {setting}")
            for part, budget in zip(parts, budgets, strict=True):
                routines = "--share=" + ",".join(map(str, part.routines))
                future = self.client.submit(
                    worker.tune,
                    worker.Order(self.topic, [*flags, routines, *budget], earlier),
                    models[part.model],
                    key=f"{self.topic}-share-{len(futures)}",
                    resources={self.topic: 1, self.offers.resource(setting): 1},
                    priority=-len(futures),
                )
                futures[future] = setting
        return futures

    def collect(self, futures: dict[Future[Any], str]) -> None:
        last_seen = dict.fromkeys(futures.values(), time.monotonic())
        while futures:
            with contextlib.suppress(asyncio.TimeoutError):
                wait(list(futures), timeout=2, return_when="FIRST_COMPLETED")
            for future in [future for future in futures if future.done()]:
                self.finish(future, futures)
            self.check_for_workers(set(futures.values()), last_seen)

    def finish(self, future: Future[Any], futures: dict[Future[Any], str]) -> None:
        try:
            *records, result = future.result(timeout=CONNECTION_SECONDS)
        except asyncio.TimeoutError:
            return  # Its worker was lost just now, and Dask does it again.
        except Error:
            raise
        except KilledWorker as error:
            raise Error(f"several workers died on the same share: {error}") from None
        except BaseException as error:
            raise Error(f"the cluster failed: {type(error).__name__}: {error}") from None
        for line in records:
            self.pass_on(line)
        with self.output:
            print(result, end="", flush=True)
        del futures[future]
        future.release()

    def check_for_workers(self, needed: set[str], last_seen: dict[str, float]) -> None:
        """Dask would wait for ever for a resource that no worker has."""
        answers = self.answers().values() if needed else []
        now = time.monotonic()
        for setting in needed:
            willing = [answer for answer in answers if setting in answer["settings"].values()]
            if not all(answer["has_given_up"] for answer in willing):
                last_seen[setting] = now
            elif willing or now - last_seen[setting] > PATIENCE_SECONDS:
                raise Error(f"no worker is left for {setting}; the log has all trials so far")
