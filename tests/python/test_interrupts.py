"""Ctrl-C in a wait, and exit with work left. The endless work would outlast the fixture's time limit by hours."""

import signal

import pytest

PRELUDE = """
import gc, os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
cuda.select_device({device!r})

@cuda.jit
def churn(a, steps):
    x = a[0]
    for _ in range(steps):
        x = ((x ^ (x >> 3)) * 5 + 1) & 0xFFFFFF
    a[0] = x

def press_ctrl_c():
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

ENDLESS = 10**14
d, stream, event = cuda.to_device(np.zeros(1, np.int64)), cuda.stream(), cuda.event()
pinned = cuda.pinned_array(1, np.int64)
for steps in (2, 3):
    churn[1, 1](d, steps)
    churn[1, 1](np.zeros(1, np.int64), steps)
d[0] = 0
"""

WAITS = {
    "device": "cuda.synchronize()",
    "stream": "stream.synchronize()",
    "event": "event.record(stream); event.synchronize()",
    "copy to host": "d.copy_to_host()",
    "element": "d[0]",
    "copy to device": "d.copy_to_device(np.ones(1, np.int64))",
    "host argument": "churn[1, 1](np.zeros(1, np.int64), 2)",
    "pinned array": "cuda.pinned_array(4); cuda.synchronize()",
    "asyncio": "import asyncio\nasync def wait(): await stream.async_done()\nasyncio.run(wait())",
    "freeing": "del pinned; gc.collect(); cuda.synchronize()",
}


@pytest.fixture
def run(python, device):
    return lambda *lines, **options: python("\n".join([PRELUDE.format(device=device), *lines]), **options)


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_any_wait_and_then_the_program(run, wait):
    done = run("churn[1, 1, stream](d, ENDLESS)", "press_ctrl_c()", WAITS[wait], status=-signal.SIGINT)
    assert "KeyboardInterrupt" in done.stderr
    assert "exiting with work unfinished" in done.stderr


def test_the_work_goes_on_and_its_result_comes(run):
    done = run(
        "churn[1, 1](d, 3 * 10**8)",
        "press_ctrl_c()",
        "try:\n    cuda.synchronize()\nexcept KeyboardInterrupt:\n    print('interrupted', d[0])",
    )
    x, seen = 0, {}
    while x not in seen:
        seen[x], x = len(seen), ((x ^ (x >> 3)) * 5 + 1) & 0xFFFFFF
    wanted = list(seen)[seen[x] + (3 * 10**8 - seen[x]) % (len(seen) - seen[x])]
    assert (done.stdout, done.stderr) == (f"interrupted {wanted}\n", "")


def test_a_handler_of_the_programs_own_runs_in_a_wait_and_its_exception_comes_out(run):
    done = run(
        "def handle(*_):\n    raise TimeoutError('mine')",
        "signal.signal(signal.SIGINT, handle)",
        "churn[1, 1](d, ENDLESS)",
        "press_ctrl_c()",
        "cuda.synchronize()",
        status=1,
    )
    assert "TimeoutError: mine" in done.stderr


def test_exit_leaves_a_long_queue_and_keeps_the_status_and_the_programs_files(run, tmp_path):
    done = run(
        "kept = open('kept.txt', 'w'); kept.write('whole')",
        "for _ in range(100):\n    churn[1, 1](d, ENDLESS)",
        "print('last words'); sys.exit(7)",
        status=7,
    )
    assert (done.stdout, (tmp_path / "kept.txt").read_text()) == ("last words\n", "whole")
    assert "exiting with work unfinished" in done.stderr


def test_exit_waits_for_a_kernels_output(run):
    done = run(
        "import krn._devices; krn._devices._EXIT_SECONDS = 0.0",
        "speak = cuda.jit(lambda: print('heard'))",
        "speak[1, 1](); churn[1, 1](d, 10**8); speak[1, 1]()",
    )
    assert (done.stdout, done.stderr) == ("heard\nheard\n", "")


def test_exit_does_not_wait_for_output_that_the_program_gave_up(run):
    run(
        "cuda.jit(lambda: print('heard'))[1, 1](); churn[1, 1](d, ENDLESS)",
        "press_ctrl_c()",
        "try:\n    cuda.synchronize()\nexcept KeyboardInterrupt:\n    sys.exit(3)",
        status=3,
    )
