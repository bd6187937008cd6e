"""The conductor's hold on one side: its server, and the worker that the server has started."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import signal
from typing import TYPE_CHECKING

from . import forking
from .channel import Channel, Message
from .failures import NoTurns, SideFailed
from .process import RUN_COMMAND, hand_over

if TYPE_CHECKING:
    from .company import Companies
    from .messages import RoundsTask, ServerTask, SideJob
    from .orders import Loaded, LoadOrder, Order, Ready, Started, StartWorker


class Side:
    #: What the latest worker said once it had loaded.
    loaded: Loaded

    def __init__(
        self,
        place: int,
        task: RoundsTask,
        companies: Companies,
        obstacle: str | None,
        pages: forking.Pages | None,
    ) -> None:
        """Fork the side's server. `obstacle` and `pages` are those of the conductor's process."""
        self.job: SideJob = task["sides"][place]
        #: Whether the worker is stopped between its turns, as idle threads of its own may spin.
        self.is_paused_when_idle = False
        self._place = place
        self._companies = companies
        servers_orders, orders = os.pipe()
        answers, servers_answers = os.pipe()
        self._orders = Channel(orders)
        self._answers = Channel(answers)
        self._worker_pid = 0
        self._is_stopped = False
        self._has_run = False
        server_task: ServerTask = {
            "module": "server",
            "cpus": task["cpus"],
            "health_command": task["health_command"],
            "workload": self.job["workload"],
            "orders": servers_orders,
            "answers": servers_answers,
            "obstacle": obstacle,
        }
        self._server_pid = forking.start(functools.partial(self._serve, server_task, pages))
        os.close(servers_orders)
        os.close(servers_answers)

    def await_server(self) -> str | None:
        """Wait until the server is up. Returns why it cannot fork its workers, if it cannot."""
        ready: Ready = self._answer().facts
        return ready["obstacle"]

    def start_loading(self, timed_start: bool, order: LoadOrder) -> None:
        """Have a new worker started, and tell it to load its model."""
        self._has_run = False
        self.is_paused_when_idle = False
        start: StartWorker = {"timed_start": timed_start}
        self._orders.send(start)
        started: Started = self._answer().facts
        self._worker_pid = started["pid"]
        self._tell(order)

    @staticmethod
    def first_to_answer(sides: list[Side]) -> Side:
        """Wait until one of these sides has an answer to be read, and return it."""
        by_descriptor = {side._answers.descriptor: side for side in sides}
        readable, _, _ = select.select(list(by_descriptor), [], [])
        return by_descriptor[readable[0]]

    def await_load(self, patience: float | None = None) -> None:
        """Wait until the worker has loaded, for at most `patience` seconds if that is given."""
        if patience:
            readable, _, _ = select.select([self._answers.descriptor], [], [], patience)
            if not readable:
                raise NoTurns("one model does not load while another is loaded")
        self.loaded = self._answer().facts

    def ask(self, order: Order) -> Message:
        """Have the worker carry out an order, and return its answer."""
        self._tell(order)
        answer = self._answer()
        if order["action"] == "warm up":
            self._has_run = True
        self.pause()
        return answer

    def pause(self) -> None:
        if self.is_paused_when_idle:
            os.kill(self._worker_pid, signal.SIGSTOP)
            self._is_stopped = True

    def end_worker(self) -> None:
        self._tell({"action": "end"})
        # The server says how it ended.
        self._answers.receive()
        self._worker_pid = 0

    def kill(self) -> None:
        for pid in (self._worker_pid, self._server_pid):
            if pid:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def _tell(self, order: Order) -> None:
        self._companies.run_only(self.job["company"])
        if self._is_stopped:
            os.kill(self._worker_pid, signal.SIGCONT)
            self._is_stopped = False
        self._orders.send(order)

    def _answer(self) -> Message:
        try:
            answer = self._answers.receive()
        except EOFError:
            raise NoTurns("its runtime did not start") from None
        if answer.failure:
            raise SideFailed({**answer.failure, "side": self._place, "had_run": self._has_run})
        return answer

    def _serve(self, task: ServerTask, pages: forking.Pages | None) -> int:
        """Become the server. This runs in the fork."""
        os.close(self._orders.descriptor)
        os.set_inheritable(task["orders"], True)
        os.set_inheritable(task["answers"], True)
        if self.job["command"]:
            os.environ["EDGEPERF_COMMAND"] = self.job["command"]
            hand_over(task, ["sh", "-c", RUN_COMMAND])
        # Not at the top: it takes numpy, which a process that only conducts need not have.
        from . import server

        return server.serve(task, pages)
