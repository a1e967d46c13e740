"""Puts the messages of many topics into the order of their stamps, whatever order they were recorded in."""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

# A stamp this many seconds before the last one, or this far ahead of the recorder, means a clock has stepped.
_STEP_BACK, _STEP_AHEAD = 0.5, 60.0


class Entry(NamedTuple):
    topic: str
    stamp: float
    record_time: float
    content: Any


def in_stamp_order(streams: Iterable[tuple[Iterable[Entry], bool]]) -> Iterator[tuple[float, Entry]]:
    """Merge streams by a steady time, which is yielded with each entry.

    A stream marked `True` runs one entry ahead, so that its next value is known before it is needed.
    """
    timed = [_one_ahead(_steady(stream)) if ahead else _steady(stream) for stream, ahead in streams]
    return heapq.merge(*timed, key=lambda pair: pair[0])


def _steady(stream: Iterable[Entry]) -> Iterator[tuple[float, Entry]]:
    """Each entry with its stamp as it would have been had the clock never stepped."""
    last: Entry | None = None
    shift, before_step = 0.0, (math.inf, 0.0)
    for entry, following in pairwise(chain(stream, [None])):
        if entry is None:
            return
        if following and _is_wild(last, entry, following):
            yield (last or following).stamp + shift, entry
            continue
        if last:
            skip = entry.stamp - last.stamp - (entry.record_time - last.record_time)
            if skip > _STEP_BACK / 2 and entry.stamp >= before_step[0]:  # They were only delivered late.
                shift, before_step = before_step[1], (math.inf, 0.0)
            elif entry.stamp < last.stamp - _STEP_BACK or skip > _STEP_AHEAD:
                shift, before_step = shift - skip, (last.stamp, shift) if skip < 0 else (math.inf, 0.0)
        last = entry
        yield entry.stamp + shift, entry


def _is_wild(last: Entry | None, entry: Entry, following: Entry) -> bool:
    """A single stamp far from both of its neighbours."""
    if last is None:
        return abs(entry.stamp - following.stamp) > _STEP_AHEAD
    low, high = sorted((last.stamp, following.stamp))
    return max(low - entry.stamp, entry.stamp - high) > max(_STEP_BACK, high - low)


def _one_ahead(stream: Iterator[tuple[float, Entry]]) -> Iterator[tuple[float, Entry]]:
    previous = -math.inf
    for time, entry in stream:
        yield previous, entry
        previous = time
