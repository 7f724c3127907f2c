"""How the Python models run a block's threads, where a barrier is a `yield`."""

import inspect


def run_in_turns(model, kernel, arguments, threads):
    """Each thread is its index in the grid and its threadIdx. All run to their next barrier, until all have ended."""
    has_barriers = inspect.isgeneratorfunction(kernel)
    threads = [(*thread, kernel(*arguments) if has_barriers else None) for thread in threads]
    while threads:
        waiting = []
        for thread in threads:
            model.index, model.cuda.threadIdx, rest = thread
            if not has_barriers:
                kernel(*arguments)
            elif next(rest, "ended") is None:
                waiting.append(thread)
        threads = waiting
