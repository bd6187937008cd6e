"""A built-in runtime's driver, with stalls or slow processes planted in it."""

import functools
import itertools
import random

from . import driver
from .driver import preload

__all__ = ["Driver", "preload"]


class Driver(driver.Driver):
    def __init__(self, job):
        super().__init__(job)
        self.fault, self.slow = job["own"]["fault"], random.SystemRandom().random() < 0.3

    def load(self, traced):
        session, count = super().load(traced), itertools.count(1)
        bind = session.bind

        def faulty(infer):
            if self.fault == "slow" and self.slow:
                infer()
            for _ in range(30 * (self.fault == "stall" and next(count) % 40 == 0)):
                infer()
            return infer()

        if not traced:
            session.bind = lambda arrays: functools.partial(faulty, bind(arrays))
        return session
