"""Work on a file, shared among the cores. Arrow, numpy and ONNX Runtime all release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")


def on_every_core(work: Callable[[Task], None], tasks: Iterable[Task]) -> None:
    # Threads beyond the cores that this process may use would only spoil each other's caches.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as threads:
        list(threads.map(work, tasks))  # raises a task's error
