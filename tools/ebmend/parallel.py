"""Run one function on many items, in as many processes as there are CPUs."""

import contextlib
import gc
import marshal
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
    """Workers are forked, so `work` and the items reach them without being pickled."""
    jobs = min(jobs, -(-len(items) // chunk))
    if jobs < 2:
        yield from map(work, items)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    gc.freeze()  # keeps the collector from copying the shared pages into each worker
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start, (lambda number: work(items[number]),))
    try:
        yield from pool.map(_call, range(len(items)), chunksize=chunk)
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
def meanwhile(work: Callable[[], Result], *, finish: bool = True) -> Iterator[Callable[[], Result | None]]:
    """Do work in a forked process during the block, which ends when that process has.

    The function that is yielded waits for the result, which must be made of built-in types. It gives None if the work
    failed or no process could be started. Doing the work again in this process then shows the fault.
    Without `finish`, the work is only wanted for its result, and is stopped if the block has not asked for that.
    """
    try:
        reading, writing = os.pipe()
    except OSError:
        yield lambda: None
        return
    with open(reading, "rb") as pipe:
        child = _fork_with_result(work, reading, writing)
        is_done = False

        def result() -> Any:
            nonlocal is_done
            data, is_done = pipe.read(), True
            with contextlib.suppress(EOFError, ValueError):
                return marshal.loads(data)
            return None

        try:
            yield result
            if finish:
                result()
        finally:
            pipe.close()
            # Where SIGCHLD is ignored, a process that has ended is gone at once.
            with contextlib.suppress(ChildProcessError, ProcessLookupError):
                if child and not is_done:
                    os.kill(child, signal.SIGTERM)
                if child:
                    os.waitpid(child, 0)


def _fork_with_result(work: Callable[[], Any], reading: int, writing: int) -> int | None:
    """Start a process that writes the result of `work` to a pipe. Return its id, or None if there is no room for it."""
    # A signal must not reach the new process before its `try`, or it would unwind this one's stack.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        with open(writing, "wb") as pipe, contextlib.suppress(OSError):
            if child := os.fork():
                return child
            try:
                signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
                signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
                os.close(reading)
                pipe.write(marshal.dumps(work()))
                pipe.flush()
            finally:
                os._exit(0)
        return None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
