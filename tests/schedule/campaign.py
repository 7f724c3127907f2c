"""Shares out seeds among processes, and outlives those that crash or hang."""

import multiprocessing
import time
from collections import Counter
from multiprocessing.connection import wait


def serve(check, pipe):
    while True:
        pipe.send(check(pipe.recv(), pipe.send))


class Worker:
    def __init__(self, check):
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(check, other_end), daemon=True)
        self.process.start()
        other_end.close()

    def give(self, seed):
        self.seed, self.activity, self.heard_at = seed, "starting", time.monotonic()
        self.pipe.send(seed)

    def stop(self):
        self.process.kill()
        self.process.join()

    def outcome(self, patience):
        """The faults and the tally of its seed, or None while it works."""
        try:
            while self.pipe.poll():
                message, self.heard_at = self.pipe.recv(), time.monotonic()
                if not isinstance(message, str):
                    return message
                self.activity = message
        except (EOFError, ConnectionError):
            self.process.join()
            return [f"the process ended with status {self.process.exitcode}: {self.activity}"], Counter()
        if time.monotonic() - self.heard_at > patience:
            return [f"there was no answer in {patience:g} s: {self.activity}"], Counter()
        return None


def run(check, seeds, jobs, seconds, patience):
    """Yields each seed with its faults and its tally, as it is done. Those in progress after `seconds` are dropped.

    `check(seed, announce)` returns those two, and announces each thing that it is about to try, as a string.
    """
    end, waiting, busy, idle = time.monotonic() + seconds, list(reversed(seeds)), [], []
    try:
        while (waiting or busy) and time.monotonic() < end:
            while waiting and len(busy) < jobs:
                busy.append(idle.pop() if idle else Worker(check))
                busy[-1].give(waiting.pop())
            wait([worker.pipe for worker in busy], timeout=1)
            for worker in list(busy):
                if outcome := worker.outcome(patience):
                    busy.remove(worker)
                    if outcome[0]:  # a fault may have spoilt its device
                        worker.stop()
                    else:
                        idle.append(worker)
                    yield worker.seed, *outcome
    finally:
        for worker in busy + idle:
            worker.stop()
