"""Running coroutines: a bounded number at once, and from a caller that is not async."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any


async def map_in_flight[T, R](work: Callable[[T], Awaitable[R]], items: Sequence[T], most: int) -> list[R]:
    results: dict[int, R] = {}
    waiting = iter(enumerate(items))

    async def drain() -> None:
        for number, item in waiting:
            results[number] = await work(item)

    lanes = [asyncio.create_task(drain()) for _ in range(min(most, len(items)))]
    try:
        await asyncio.gather(*lanes)
    finally:
        for lane in lanes:
            lane.cancel()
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
