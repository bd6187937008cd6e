"""Making the workload that a job names."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .messages import WorkloadJob
    from .workload import Workload


def workload_for(job: WorkloadJob) -> Workload:
    """Make the workload. Its kind names both its module and its class, and no other is imported."""
    module = importlib.import_module(f"{__package__}.{job['kind']}")
    workload: Workload = getattr(module, job["kind"].capitalize())(job)
    return workload
