"""Importing a model's driver, and making one for this process."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING

from .failures import MissingRuntime

if TYPE_CHECKING:
    from types import ModuleType

    from .messages import ModelJob
    from .protocol import Driver


def preload(job: ModelJob) -> ModuleType:
    """Import the driver and its runtime, which is all that forked processes have in common."""
    try:
        importlib.import_module("numpy")
        module = importlib.import_module(f"{__package__}.{job['driver']}")
        if hasattr(module, "preload"):
            module.preload(job)
    except ImportError as error:
        raise MissingRuntime(str(error), job["driver"]) from error
    return module


def driver_for(job: ModelJob) -> Driver:
    module = preload(job)
    try:
        driver: Driver = module.Driver(for_this_process(job))
    except ImportError as error:
        raise MissingRuntime(str(error), job["driver"]) from error
    return driver


def for_this_process(job: ModelJob) -> ModelJob:
    """Copy a job, with temporary files that no other process of the task has."""
    return {**job, "scratch": f"{job['scratch']}-{os.getpid()}"}
