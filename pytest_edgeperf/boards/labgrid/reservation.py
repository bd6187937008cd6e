"""Holds a labgrid place for as long as its stdin is open.

labgrid never frees a place whose client has died. This process outlives pytest, however that ends.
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


class Refused(Exception):
    pass


def _reply(**fields: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, json.dumps(fields).encode() + b"\n")


def _keep(coordinator: str, tags: dict[str, str], wait: float, limit: float) -> None:
    done = threading.Event()

    def watch_stdin() -> None:
        os.read(0, 1)
        done.set()

    def give_up() -> None:
        _reply(error="it does not answer")
        os._exit(1)

    threading.Thread(target=watch_stdin, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: done.set())
    silence = threading.Timer(limit, give_up)
    silence.daemon = True
    silence.start()
    session = start_session(coordinator)
    silence.cancel()

    def run(work: Any) -> Any:
        return session.loop.run_until_complete(asyncio.wait_for(work, limit))

    def call(name: str, **fields: object) -> Any:
        return run(getattr(session.stub, name)(getattr(messages, f"{name}Request")(**fields)))

    if not any(tags.items() <= place.tags.items() for place in session.places.values()):
        raise Refused(f"no place has the tags {tags}")
    with contextlib.ExitStack() as undo:
        filters = {"main": messages.Reservation.Filter(filter=tags)}
        token = call("CreateReservation", filters=filters).reservation.token
        undo.callback(call, "CancelReservation", token=token)
        deadline = time.monotonic() + wait
        while not (
            names := Reservation.from_pb2(
                call("PollReservation", token=token).reservation
            ).allocations
        ):
            if done.wait(0.5) or time.monotonic() > deadline:
                raise Refused(f"every place with those tags is still taken after {wait:g} s")
        name = names["main"][0]
        call("AcquirePlace", placename=name)
        undo.callback(call, "ReleasePlace", placename=name)
        run(session.sync_with_coordinator())
        resources = session.get_target_resources(session.get_place(name))
        services = [own.params for (_, kind), own in resources.items() if kind == "NetworkService"]
        if not services:
            raise Refused(f"the place {name} has no NetworkService")
        _reply(**services[0])
        while not done.is_set():
            session.loop.run_until_complete(asyncio.sleep(0.1))


if __name__ == "__main__":
    try:
        _keep(*json.loads(sys.argv[1]))
    except Exception as error:
        _reply(error=getattr(error, "details", error.__str__)() or type(error).__name__)
    os._exit(0)
