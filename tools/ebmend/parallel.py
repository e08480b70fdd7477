"""Run one function on many items, in as many processes as there are CPUs."""

import contextlib
import gc
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ebmend.errors import EbmendError

Item = TypeVar("Item")
Result = TypeVar("Result")

_work: Callable[[Any], Any] | None = None


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _call(item: Any) -> Any:
    assert _work
    return _work(item)


def map_in_order(work: Callable[[Item], Result], items: Sequence[Item], jobs: int, chunk: int = 1) -> Iterator[Result]:
    """Workers are forked, so `work` and all that it refers to reach them without being pickled."""
    jobs = min(jobs, -(-len(items) // chunk))
    if jobs < 2:
        yield from map(work, items)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    gc.freeze()  # keeps the collector from copying the shared pages into each worker
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start, (work,))
    try:
        yield from pool.map(_call, items, chunksize=chunk)
    except BrokenProcessPool as error:
        raise EbmendError("a worker process was killed", "memory may have run out; try a smaller --jobs") from error
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
        gc.unfreeze()


@contextlib.contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do optional work, such as filling a cache, in a forked process. The block ends when that has."""
    try:
        child = os.fork()
    except OSError:
        yield
        return
    if child == 0:
        try:
            work()
        finally:
            os._exit(0)
    try:
        yield
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(child, 0)
