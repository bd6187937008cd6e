"""The user's own function, over several models."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import traceback
import types
from typing import TYPE_CHECKING, Any, Iterator

import numpy as np

from .inputs import check_arrays
from .phased import Phased
from .protocol import Refusal

if TYPE_CHECKING:
    from .protocol import Array, Job, Session

_MOST_PHASES, _LONGEST_TRACEBACK = 32, 1300


class Scenario(Phased):
    most_traced = 5

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.inputs = ["those of the scenario"]
        self._methods: dict[tuple[str, str | None], Session] = {}
        self._models = {name: functools.partial(self._call, name) for name in self._drivers}
        self._names: set[str] = set()
        # In sys.modules, as dataclasses and pickle look a module up there.
        module = sys.modules["edgeperf_scenario"] = types.ModuleType("edgeperf_scenario")
        module.__file__ = job["model"]
        sys.path.insert(0, job["folder"])
        with self._users_code(), open(job["model"], "rb") as file:
            exec(compile(file.read(), job["model"], "exec", dont_inherit=True), vars(module))
        if not callable(getattr(module, "run", None)):
            raise Refusal("a scenario must define run(models, phase)")
        self._run = module.run

    def outputs(self, result: Any) -> list[Array]:
        values = list(result.values()) if isinstance(result, dict) else result
        several = isinstance(values, (list, tuple)) and not all(map(np.isscalar, values))
        arrays = [np.asarray(own) for own in (values if several else [values]) if own is not None]
        if any(array.dtype == object for array in arrays):
            raise Refusal("run() may return only arrays, numbers and text, or a list of them")
        return arrays

    def _load(self, traced: bool) -> None:
        self._sessions = {name: own.load(traced=traced) for name, own in self._drivers.items()}

    def _unload(self) -> None:
        super()._unload()
        self._methods.clear()

    def _iterate(self) -> object:
        with self._users_code():
            return self._run(self._models, self._in_phase)

    @contextlib.contextmanager
    def _in_phase(self, name: str) -> Iterator[None]:
        self._names.add(name)
        if not (isinstance(name, str) and name) or len(self._names) > _MOST_PHASES:
            raise ValueError(f"a scenario can have {_MOST_PHASES} phases, each named by a string")
        if self._phase is not None:
            raise ValueError(f"phase {name!r} starts inside {self._phase!r}: phases cannot nest")
        self._enter(name)
        try:
            yield
        finally:
            self._leave()

    def _call(self, model: str, *inputs: Any, method: str | None = None) -> list[Array]:
        arrays = list(map(np.asarray, inputs))
        if (model, method) not in self._methods:
            session = self._sessions[model]
            if method is not None and not hasattr(session, "method"):
                raise Refusal(f"the model {model!r} has no methods to choose from")
            self._methods[model, method] = session if method is None else session.method(method)
        session = self._methods[model, method]
        if self._done == 1:
            check_arrays(session.inputs, arrays)
        self._called(model, method)
        outputs: list[Array] = session.outputs(session.bind(arrays)())
        return outputs

    @contextlib.contextmanager
    def _users_code(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            folder, kind = self._job["folder"] + os.sep, type(error)
            frames = traceback.extract_tb(error.__traceback__)
            ours = os.path.dirname(__file__), contextlib.__file__
            lines = traceback.format_list([f for f in frames if not f.filename.startswith(ours)])
            lines += (
                [str(error)] if kind is Refusal else traceback.format_exception_only(kind, error)
            )
            text = "".join(lines).replace(folder, "").rstrip()[-_LONGEST_TRACEBACK:]
            raise Refusal(
                f"the scenario failed.\nTraceback (most recent call last):\n{text}"
            ) from None
