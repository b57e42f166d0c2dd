"""The process of one job."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import threading
import time
from collections import deque
from typing import NoReturn

from envmatrix.sources.rattler_job import choosing, installing
from envmatrix.sources.rattler_job.channels import ChannelClient
from envmatrix.sources.rattler_job.messages import Job

# Less processor time than the packets of even the slowest download take up.
_IDLE_SECONDS = 0.002
_TIMEOUTS = 4  # as many as uv sits out, with its retries
_LEAST_PATIENCE = 6  # seconds; rattler sleeps up to 4 between its tries


def _end_if_stalled(channel: str, timeout: float) -> None:
    """rattler waits for ever for a silent server, and its own timeout would cut off a slow one.

    While it waits it uses no processor time, which it does whenever anything arrives.
    """
    patience = max(_TIMEOUTS * int(timeout), _LEAST_PATIENCE)
    used: deque[float] = deque(maxlen=patience + 1)  # by the other threads, at each second
    while len(used) <= patience or used[-1] - used[0] >= _IDLE_SECONDS:
        time.sleep(1)
        used.append(time.process_time() - time.thread_time())
    _fail(f"{channel}\ncause: it timed out, having sent nothing for {patience} s")


def _fail(reason: str) -> NoReturn:
    print(f"error: {reason}", file=sys.stderr, flush=True)
    os._exit(1)


async def _do(job: Job, channels: ChannelClient) -> object:
    answer: object = None
    if job["task"] == "solve":
        answer = await choosing.solve(job, channels)
    elif job["task"] == "find":
        answer = await choosing.find(job, channels)
    elif job["task"] == "list":
        answer = await installing.list_modules(job, channels)
    elif job["task"] == "unpack":
        answer = await installing.unpack(job, channels)
    elif job["task"] == "link":
        answer = await installing.link(job, channels)
    elif job["task"] == "install":
        await installing.install(job, channels)
    else:
        await installing.download(job, channels)
    return answer


def main() -> None:
    job, access = json.load(sys.stdin)
    try:
        channels = ChannelClient(access)
        watched = [channels.addresses()[channels.first], access["timeout"]]
        threading.Thread(target=_end_if_stalled, args=watched, daemon=True).start()
        print(json.dumps(asyncio.run(_do(job, channels))), flush=True)
    except Exception as error:
        _fail(str(error).replace("Caused by:", "\ncause:"))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down


if __name__ == "__main__":
    main()
