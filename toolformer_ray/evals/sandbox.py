"""Runs a model's program in Monty: another interpreter, in another process, with no files and no network."""

import datetime

import pydantic_monty as monty

SECONDS = 2.0
MEMORY_BYTES = 64 << 20

_SET_UP = "from datetime import date, timedelta\ntoday = date.fromisoformat(_today)\n"
_RESULT = "\nstr(round(answer, 6) if isinstance(answer, float) else answer)[:400]"


async def run_program(program: str, today: str) -> str | None:
    """The value that it leaves in `answer`, or None if it fails or runs over a limit."""
    limits = monty.ResourceLimits(max_feed_duration_secs=SECONDS, max_memory=MEMORY_BYTES, max_total_sleep_secs=0)
    clock = monty.OSPolicy(datetime=datetime.datetime.fromisoformat(today))
    try:
        async with (
            monty.AsyncMonty(request_timeout=5 * SECONDS) as pool,
            pool.checkout(limits=limits, os_policy=clock) as session,
        ):
            code = _SET_UP + program + _RESULT
            return str(await session.feed_run(code, inputs={"_today": today}, print_callback=lambda *_: None))
    except monty.MontyError:
        return None
