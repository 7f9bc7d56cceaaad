"""Open-loop load: each call is timed from when it was due, however late it could start."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def open_loop(calls, rate, until=lambda: False):
    """Milliseconds for each call."""

    def timed(call, due):
        call()
        return 1000 * (time.perf_counter() - due)

    with ThreadPoolExecutor(32) as pool:
        start, running = time.perf_counter(), []
        for number, call in enumerate(calls):
            due = start + number / rate
            time.sleep(max(0, due - time.perf_counter()))
            if until():
                break
            running.append(pool.submit(timed, call, due))
        return [future.result() for future in running]


def in_turn(rate, *series):
    """Interleave several series, so that a noisy machine treats them alike."""
    times = open_loop([call for calls in zip(*series, strict=True) for call in calls], rate)
    return [times[place :: len(series)] for place in range(len(series))]


def median(times):
    return float(np.median(times))


def p99(times):
    return float(np.percentile(times, 99))


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
