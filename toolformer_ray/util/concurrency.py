"""Running coroutines: a bounded number at once, and from a caller that is not async."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any


async def together[R](work: Iterable[Awaitable[R]]) -> list[R]:
    """`gather`, but the first failure ends the others."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


class Throttle:
    """A bound on the work in flight that several callers share. They take their items one caller at a time."""

    def __init__(self, most: int) -> None:
        self._turn, self._slots = asyncio.Lock(), asyncio.Semaphore(most)

    async def flat_map[T, R](self, work: Callable[[T], Awaitable[list[R]]], items: Iterable[T]) -> list[R]:
        tasks: list[asyncio.Future[list[R]]] = []
        try:
            async with self._turn:
                for item in items:
                    await self._slots.acquire()
                    tasks.append(asyncio.ensure_future(work(item)))
                    tasks[-1].add_done_callback(lambda _: self._slots.release())
                    await asyncio.sleep(0)  # items that are slow to make must not hold up the answers
            return [each for some in await asyncio.gather(*tasks) for each in some]
        finally:
            for task in tasks:
                task.cancel()


async def map_in_flight[T, R](work: Callable[[T], Awaitable[R]], items: Sequence[T], most: int) -> list[R]:
    results: dict[int, R] = {}
    waiting = iter(enumerate(items))

    async def drain() -> None:
        for number, item in waiting:
            results[number] = await work(item)

    await together(drain() for _ in range(min(most, len(items))))
    return [results[number] for number in range(len(items))]


def run_to_end[R](work: Coroutine[Any, Any, R]) -> R:
    """`asyncio.run`, also from a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)
