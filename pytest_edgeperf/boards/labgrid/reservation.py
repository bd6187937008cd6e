"""A program that holds a labgrid place for as long as its stdin is open.

labgrid never frees a place whose client has died. This process outlives pytest, however that ends.
It takes the arguments of `_keep_place` as JSON. It prints a line of JSON, which has either the
parameters of the place's NetworkService or an "error".
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
import threading
import time
from typing import Any

from labgrid.remote.client import start_session
from labgrid.remote.common import Reservation
from labgrid.remote.generated import labgrid_coordinator_pb2 as messages

_STDIN = 0
_STDOUT = 1
_POLL_SECONDS = 0.5
_IDLE_SECONDS = 0.1


class Refused(Exception):
    """No place that will do can be had."""


class _Coordinator:
    """A session with labgrid's coordinator, in which each call has a deadline."""

    def __init__(self, address: str, timeout: float) -> None:
        self._timeout = timeout
        # start_session has no deadline of its own, and cannot be interrupted.
        deadline = threading.Timer(timeout, _exit_unanswered)
        deadline.daemon = True
        deadline.start()
        self._session = start_session(address)
        deadline.cancel()

    def call(self, name: str, **fields: object) -> Any:
        """Call one of the coordinator's methods with these fields in its request."""
        request = getattr(messages, f"{name}Request")(**fields)
        method = getattr(self._session.stub, name)
        return self._wait_for(method(request))

    def has_place_with(self, tags: dict[str, str]) -> bool:
        places = self._session.places.values()
        return any(tags.items() <= place.tags.items() for place in places)

    def network_service(self, place_name: str) -> Any:
        """Return the parameters of a place's first NetworkService."""
        self._wait_for(self._session.sync_with_coordinator())
        place = self._session.get_place(place_name)
        for (_name, kind), resource in self._session.get_target_resources(place).items():
            if kind == "NetworkService":
                return resource.params
        raise Refused(f"the place {place_name} has no NetworkService")

    def idle(self) -> None:
        """Keep the session alive for a moment."""
        self._session.loop.run_until_complete(asyncio.sleep(_IDLE_SECONDS))

    def _wait_for(self, work: Any) -> Any:
        return self._session.loop.run_until_complete(asyncio.wait_for(work, self._timeout))


def _reply(**fields: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(_STDOUT, json.dumps(fields).encode() + b"\n")


def _exit_unanswered() -> None:
    _reply(error="it does not answer")
    os._exit(1)


def _watch_for_end() -> threading.Event:
    """Return an event that is set when stdin ends or SIGTERM comes."""
    ended = threading.Event()

    def watch_stdin() -> None:
        os.read(_STDIN, 1)
        ended.set()

    threading.Thread(target=watch_stdin, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: ended.set())
    return ended


def _await_place(session: _Coordinator, token: str, timeout: float, ended: threading.Event) -> str:
    """Wait until a reservation is given a place, and return the place's name."""
    deadline = time.monotonic() + timeout
    while True:
        answer = session.call("PollReservation", token=token)
        allocations = Reservation.from_pb2(answer.reservation).allocations
        if allocations:
            return str(allocations["main"][0])
        if ended.wait(_POLL_SECONDS) or time.monotonic() > deadline:
            raise Refused(f"every place with those tags is still taken after {timeout:g} s")


def _keep_place(
    coordinator: str, tags: dict[str, str], lock_timeout: float, link_timeout: float
) -> None:
    """Take a place with these tags, reply how it is reached, and release it when stdin ends."""
    ended = _watch_for_end()
    session = _Coordinator(coordinator, link_timeout)
    if not session.has_place_with(tags):
        raise Refused(f"no place has the tags {tags}")
    with contextlib.ExitStack() as undo:
        filters = {"main": messages.Reservation.Filter(filter=tags)}
        token = session.call("CreateReservation", filters=filters).reservation.token
        undo.callback(session.call, "CancelReservation", token=token)

        place_name = _await_place(session, token, lock_timeout, ended)
        session.call("AcquirePlace", placename=place_name)
        undo.callback(session.call, "ReleasePlace", placename=place_name)

        _reply(**session.network_service(place_name))
        while not ended.is_set():
            session.idle()


def _describe(error: Exception) -> str:
    # The text of a gRPC error is a long dump, in which its details are all that matters.
    text = error.details() if hasattr(error, "details") else str(error)
    return text or type(error).__name__


if __name__ == "__main__":
    try:
        _keep_place(**json.loads(sys.argv[1]))
    except Exception as error:
        _reply(error=_describe(error))
    # An ordinary exit might wait for gRPC's threads.
    os._exit(0)
