"""The workload that runs the user's own function over several models."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
import threading
import traceback
import types
from typing import TYPE_CHECKING, Any, Callable, Iterator

import numpy as np

from .inputs import check_arrays
from .phased import Phased
from .protocol import Refusal
from .samples import describe_sample, read_sample

if TYPE_CHECKING:
    from .messages import WorkloadJob
    from .protocol import Array, Session

_MOST_PHASES = 32
_LONGEST_TRACEBACK = 1300


class Scenario(Phased):
    most_traced = 5

    def __init__(self, job: WorkloadJob) -> None:
        super().__init__(job)
        self.inputs = list(map(describe_sample, job["samples"])) or ["those of the scenario"]
        self.fewest_warmups = max(
            (getattr(driver, "fewest_warmups", 0) for driver in self._drivers), default=0
        )
        self._sessions: list[Session] = []
        #: By a model's place and a method's name, the sessions that were called so far.
        self._methods: dict[tuple[int, str | None], Session] = {}
        self._phase_names: set[str] = set()
        #: What the user's function gets as `models`.
        self._callables = {}
        for place, model in enumerate(job["models"]):
            self._callables[model["name"]] = functools.partial(self._call, place)
        #: A runtime's session is not made for two calls at once, and nor is its trace.
        self._model_locks = [threading.Lock() for _ in job["models"]]
        #: Python only prints an error that ends a thread, and the iteration would seem quick.
        self._errors_of_threads: list[BaseException] = []
        threading.excepthook = self._note_error_of_thread
        start = self.stopwatch.start()
        self._run = self._read_script()
        self.setup_us = self.stopwatch.stop(start).own

    def _read_script(self) -> Callable[..., object]:
        """Run the user's file as a module, and return its function `run`."""
        script = self._job["script"]
        assert script
        module = types.ModuleType("edgeperf_scenario")
        module.__file__ = script
        # dataclasses and pickle look a module up there.
        sys.modules[module.__name__] = module
        sys.path.insert(0, self._job["folder"])
        with self._as_users_code(), open(script, "rb") as file:
            exec(compile(file.read(), script, "exec", dont_inherit=True), vars(module))
        run: Callable[..., object] | None = getattr(module, "run", None)
        if not callable(run):
            raise Refusal("a scenario must define run(models, phase)")
        self._check_parameters(run)
        return run

    def _check_parameters(self, run: Callable[..., object]) -> None:
        has_samples = bool(self._job["samples"])
        names = ["models", "phase", "sample"] if has_samples else ["models", "phase"]
        try:
            inspect.signature(run).bind(*names)
        except TypeError:
            raise Refusal(
                f"a scenario {'with' if has_samples else 'without'} samples= must define "
                f"run({', '.join(names)})"
            ) from None

    def outputs(self, result: Any) -> list[Array]:
        if isinstance(result, dict):
            result = list(result.values())
        # A list of plain numbers, such as tokens, is one output.
        has_several = isinstance(result, (list, tuple)) and not all(map(np.isscalar, result))
        values = result if has_several else [result]
        arrays = [np.asarray(value) for value in values if value is not None]
        if any(array.dtype == object for array in arrays):
            raise Refusal("run() may return only arrays, numbers and text, or a list of them")
        return arrays

    def _load(self, traced: bool) -> None:
        self._sessions = [driver.load(traced=traced) for driver in self._drivers]

    def _unload(self) -> None:
        self._sessions.clear()
        self._methods.clear()

    def _loaded_models(self) -> list[Session]:
        return self._sessions

    def _iteration_for(self, sample: int) -> Callable[[], object]:
        if not self._job["samples"]:
            return self._iterate
        variation = next(self.variations) if self.variations else None
        path = self._job["samples"][sample]
        return functools.partial(self._iterate, read_sample(path, variation))

    def _iterate(self, *sample: object) -> object:
        with self._as_users_code():
            result = self._run(self._callables, self._in_phase, *sample)
            if self._errors_of_threads:
                raise self._errors_of_threads[0]
        return result

    def _note_error_of_thread(self, ending: threading.ExceptHookArgs) -> None:
        if isinstance(ending.exc_value, Exception):
            self._errors_of_threads.append(ending.exc_value)

    @contextlib.contextmanager
    def _in_phase(self, name: str) -> Iterator[None]:
        """Time a `with` block. This is what the user's function gets as `phase`."""
        self._phase_names.add(name)
        if not (isinstance(name, str) and name) or len(self._phase_names) > _MOST_PHASES:
            raise ValueError(f"a scenario can have {_MOST_PHASES} phases, each named by a string")
        self._enter_phase(name)
        try:
            yield
        finally:
            self._leave_phase()

    def _call(self, model: int, *inputs: Any, method: str | None = None) -> list[Array]:
        """Run one model for the user's function, and return its outputs."""
        arrays = list(map(np.asarray, inputs))
        with self._model_locks[model]:
            if (model, method) not in self._methods:
                self._methods[model, method] = self._session_for(model, method)
            session = self._methods[model, method]
            if self._iteration == 0:
                check_arrays(session.inputs, arrays)
            self._note_call(model, method)
            infer = session.bind(arrays)
            return session.outputs(infer())

    def _session_for(self, model: int, method: str | None) -> Session:
        session = self._sessions[model]
        if method is None:
            return session
        if not hasattr(session, "method"):
            name = self._job["models"][model]["name"]
            raise Refusal(f"the model {name!r} has no methods to choose from")
        of_method: Session = session.method(method)
        return of_method

    @contextlib.contextmanager
    def _as_users_code(self) -> Iterator[None]:
        """Turn any error of the block into a refusal that shows the user's own frames."""
        try:
            yield
        except (Exception, SystemExit) as error:
            agent_files = (os.path.dirname(__file__), contextlib.__file__, threading.__file__)
            frames = traceback.extract_tb(error.__traceback__)
            users_frames = [frame for frame in frames if not frame.filename.startswith(agent_files)]
            lines = traceback.format_list(users_frames)
            if type(error) is Refusal:
                lines.append(str(error))
            else:
                lines += traceback.format_exception_only(type(error), error)
            if isinstance(error, ModuleNotFoundError):
                lines.append("Pass a module of your own in files=, and others in packages=.")
            text = "".join(lines).replace(self._job["folder"] + os.sep, "").rstrip()
            raise Refusal(
                "the scenario failed.\nTraceback (most recent call last):\n"
                + text[-_LONGEST_TRACEBACK:]
            ) from None
