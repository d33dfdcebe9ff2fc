"""The retries that both backends and the embedding pool share."""

import random
from collections import Counter

import pytest

from harness.execution import retrying
from harness.execution.retrying import RETRIES, RetryQueue


@pytest.mark.parametrize("seed", range(20))
def test_each_item_succeeds_once_or_is_given_up_after_its_retries(seed, monkeypatch):
    draw, clock = random.Random(seed), [0.0]
    monkeypatch.setattr(retrying, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    fails = {item: draw.randrange(RETRIES + 3) for item in range(12)}
    unread, running, done, given_up, tries = list(fails), [], [], [], Counter()
    queue = RetryQueue(lambda: unread.pop() if unread else None, lambda i, _: given_up.append(i))
    while unread or running or queue.waiting:
        clock[0] += draw.random()
        running += filter(None, [queue.take()])
        if running and draw.random() < 0.7:
            attempt = running.pop(draw.randrange(len(running)))
            if draw.random() < 0.2:
                queue.put_back(attempt)
                continue
            tries[attempt.item] += 1
            if tries[attempt.item] <= fails[attempt.item]:
                queue.fail(attempt, "lost")
            else:
                done.append(attempt.item)
    assert sorted(done) == [item for item in fails if fails[item] <= RETRIES]
    assert sorted(given_up) == [item for item in fails if fails[item] > RETRIES]
    assert tries == {item: min(count, RETRIES) + 1 for item, count in fails.items()}
