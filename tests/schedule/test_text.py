"""A schedule's text: it prints and parses, an illegal one is refused, and the IR can be seen after each step."""

import re

import pytest

import jobs
from translation import launch_flags, spell

SOURCE = """
    from numba import cuda, float32

    @cuda.jit
    def plain(a):
        i = cuda.grid(1)
        if i < a.size:
            a[i] += 1

    @cuda.jit
    def tiled(a):
        tile = cuda.shared.array(64, float32)
        tile[cuda.threadIdx.x] = a[cuda.grid(1)]
        cuda.syncthreads()
        a[cuda.grid(1)] = tile[63 - cuda.threadIdx.x]

    @cuda.jit
    def printing(a):
        print(a[cuda.grid(1)])

    @cuda.jit
    def scratch(a):
        own = cuda.local.array(4, float32)
        own[cuda.grid(1) % 4] = 1
        a[cuda.grid(1)] = own[cuda.grid(1) % 3]

    @cuda.jit
    def searching(a):
        last = 0
        for k in range(a.size):
            if a[k] > cuda.grid(1):
                break
            last = k
        cuda.atomic.add(a, last, 1)

    @cuda.jit
    def shifting(a):
        for i in range(cuda.grid(1), a.size - 1, cuda.gridsize(1)):
            a[i + 1] = a[i]

    @cuda.jit
    def counting(a):
        cuda.atomic.add(a, cuda.grid(1) % a.size, 1)
"""


def emit(krn, kernel, *flags, target="cuda", status=0):
    launch = ["a=float32[::1]", "--grid=1000", "--block=64", f"--target={target}"]
    return krn("emit", krn.write("k.py", SOURCE), kernel, *launch, *flags, status=status)


def schedule_in(output):
    return re.search(r"^// Schedule: (.*)", re.sub(r"\n//     +", " ", output), re.M)[1]


def code_in(output):
    return output.split("\n\n", 1)[1]


@pytest.mark.parametrize("job", jobs.all_jobs(jobs.GPU), ids=lambda job: job.name)
def test_explained_schedule_gives_the_same_code_when_forced(krn, job):
    operands = [f"{name}={spell(arg)}" for name, arg in job.args.items()]
    words = ["emit", job.source, job.name, *operands, *launch_flags(job), "--target=cuda", "--explain"]
    guessed = krn(*words).stdout
    forced = krn(*words, f"--schedule={schedule_in(guessed)}").stdout
    assert schedule_in(forced) == schedule_in(guessed)
    assert code_in(forced) == code_in(guessed)


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        (" none ", "none"),
        ("combine lanes(x,4) split", "split lanes(x,4) combine"),
        ("\tblock ( 32 , 1 , 1 )\nspread( x, 2 )", "spread(x,2) block(32)"),
        ("swap(y,z) swap(x,y) block(1,1,8)", "swap(y,z) swap(x,y) block(1,1,8)"),
        ("plain: sink", "sink"),
    ],
)
def test_text_is_printed_in_one_form(krn, given, printed):
    assert schedule_in(emit(krn, "plain", f"--schedule={given}", "--explain").stdout) == printed


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        (" ", "the schedule is empty", "'none' keeps"),
        ("plain:", "the schedule is empty", "'none' keeps"),
        ("lnaes(x,4)", "'lnaes' is no step", "'lanes'"),
        ("none split", "'none' is a whole schedule", "trips, registers"),
        ("split,sink", "'split,sink' is no step", "blanks between them"),
        ("split(x)", "the step 'split(x)' is malformed", "as in 'split'"),
        ("lanes", "the step 'lanes' is malformed", "lanes(x,4)"),
        ("lanes(x)", "the step 'lanes(x)' is malformed", "lanes(x,4)"),
        ("lanes(w,4) split", "the step 'lanes(w,4)' is malformed", "lanes(x,4)"),
        ("lanes(x,-4)", "is malformed", "lanes(x,4)"),
        ("lanes(x,4", "the step 'lanes(x,4' is malformed", "lanes(x,4)"),
        ("block(1,2,3,4)", "is malformed", "block(32,4)"),
        ("block(99999999999)", "is malformed", "block(32,4)"),
        ("unroll(12,4)", "is malformed", "unroll(line 12,4)"),
        ("gather()", "is malformed", "gather(bins)"),
        ("lanes(x,2) lanes(x,4)", "the step 'lanes(x,4)' repeats an earlier one", ""),
        pytest.param("swap(x,y) " * 300, "is one too many", "", id="too long"),
        ("absent: split", "a schedule is given for 'absent', but k.py has no such kernel", ""),
    ],
)
def test_malformed_text_is_refused(krn, text, message, hint):
    first, _, rest = emit(krn, "plain", f"--schedule={text}", status=1).stderr.partition("\n")
    assert message in first
    assert hint in rest


def assert_refused(stderr, kernel, step, reason, line):
    number, message = re.search(r"k\.py:(\d+):\d+: error: (.*)", stderr).groups()
    assert message.startswith(f"the step '{step}' is illegal for '{kernel}': ")
    assert reason in message
    assert line in SOURCE.splitlines()[int(number)]


# `trips` is missing, since it is legal for every kernel. The last step of each schedule is the one that is refused.
@pytest.mark.parametrize(
    ("kernel", "steps", "reason", "line"),
    [
        *(("printing", [step], "it prints", "print(") for step in ["split", "flatten", "sink", "combine", "swap(x,y)"]),
        ("plain", ["contiguous"], "not one grid-stride loop", "def plain"),
        ("shifting", ["contiguous"], "one trip may depend on another", "a[i + 1] = a[i]"),
        ("plain", ["unroll(line 6,2)"], "no loop starts on that line", "def plain"),
        ("searching", ["unroll(line 29,2)"], "holds another loop, a jump", "for k in"),
        ("searching", ["unroll(line 29,65)"], "2 to 64 trips", "def searching"),
        ("plain", ["swap(x,x)"], "one axis twice", "def plain"),
        ("plain", ["lanes(y,2)"], "one thread along that axis", "def plain"),
        ("plain", ["lanes(x,17)"], "2 to 16 lanes", "def plain"),
        ("tiled", ["lanes(x,3)"], "3 does not divide its 64", "def tiled"),
        ("scratch", ["lanes(x,2)"], "a local array", "own["),
        ("scratch", ["spread(x,2)"], "a local array", "own["),
        ("plain", ["lanes(x,2)", "spread(x,2)"], "has lanes already", "def plain"),
        ("plain", ["vectors(x)"], "only a CPU", "def plain"),
        ("tiled", ["block(32)"], "its shape stays the user's", "def tiled"),
        ("plain", ["block(0)"], "a side is 0", "def plain"),
        ("plain", ["block(32,2)"], "one thread along y", "def plain"),
        ("plain", ["block(2048)"], "2048 threads along x", "def plain"),
        ("tiled", ["resident(2)"], "blocks stay as they are", "def tiled"),
        ("plain", ["resident(0)"], "1 to 64 blocks", "def plain"),
        ("plain", ["gather(a)"], "no argument of that name is the target of an atomic", "def plain"),
        ("counting", ["gather(a)"], "would take over 16 KiB", "atomic.add"),
    ],
)
def test_illegal_step_is_refused_with_the_reason_and_the_line(krn, kernel, steps, reason, line):
    done = emit(krn, kernel, f"--schedule={' '.join(steps)}", status=1)
    assert_refused(done.stderr, kernel, steps[-1], reason, line)


def test_schedule_needs_the_optimiser(krn):
    assert "optimising is switched off" in emit(krn, "plain", "--schedule=split", "-O0", status=1).stderr


def dumps(krn, after):
    output = emit(krn, "plain", "--schedule=split lanes(x,4) combine", f"--after={after}", target="ir").stdout
    return [(name, text.strip()) for name, text in re.findall(r"^# after (.*)\n((?:(?!# after ).*\n)*)", output, re.M)]


def test_ir_is_shown_after_every_pass_and_step(krn):
    every = dumps(krn, "all")
    names = [name for name, _ in every]
    assert names[0] == "inference"
    assert names[names.index("split") : names.index("schedule")] == ["split", "lanes(x,4)", "combine"]
    assert dict(every)["split"] != dict(every)["lanes(x,4)"] != dict(every)["combine"]
    for after, name in [("specialise", "specialise"), ("lanes", "lanes(x,4)"), ("lanes(x,4)", "lanes(x,4)")]:
        assert dumps(krn, after) == [(name, dict(every)[name])]


def test_pass_that_did_not_run_is_an_error_that_lists_those_that_did(krn):
    stderr = emit(krn, "plain", "--schedule=split", "--after=sink", target="ir", status=1).stderr
    assert "no pass or step named 'sink' ran" in stderr
    assert "specialise" in stderr
    assert "'split'" in stderr
