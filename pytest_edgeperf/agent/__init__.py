"""What runs on the board. It stands alone, on Python 3.8 or later with numpy and the runtime.

A runtime's driver and a metric's collector may import the names below.
"""

from .elf import functions
from .job import InputSpec, Job
from .protocol import Refusal
from .software import installed_version, loaded, loaded_from, need_version, numbers_in

__all__ = [
    "InputSpec",
    "Job",
    "Refusal",
    "functions",
    "installed_version",
    "loaded",
    "loaded_from",
    "need_version",
    "numbers_in",
]
