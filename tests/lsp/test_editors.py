"""The files of editors/, with Neovim as a real client, and the benchmark."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import BUILD, ROOT, TIMEOUT_SECONDS, Krn

MAIN = """from bits import mask

# krn: check a=float32[:]
@kernel
def k(a):
    print("😀é"); value = mask(a[1])
    print("😀😀😀😀", value)
"""


def test_neovim_with_the_shipped_settings(tmp_path):
    folder = tmp_path / "my kernels é"
    folder.mkdir()
    (folder / "k.krn").write_bytes(MAIN.replace("\n", "\r\n").encode())
    (folder / "bits.krn").write_text("# Bits.\ndef mask(x):\n    return x & 1\n")
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    shutil.copytree(ROOT / "editors/neovim", tmp_path / "CONFIG/nvim/plugin")
    done = subprocess.run(
        ["nvim", "--headless", "-n", "-i", "NONE", "-S", Path(__file__).with_name("session.lua")],
        cwd=folder,
        env=os.environ | homes | {"PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    seen = json.loads((folder / "seen.json").read_text())
    assert "fault" not in seen, (seen["fault"], done.stderr)
    [(line, under, message)] = seen["opened"]
    assert (line, under, message.startswith("bits.krn:3: ")) == (6, "mask(a[1])", True)
    assert seen["highlight"].startswith("python")
    assert seen["definition"] == ["bits.krn", 2, "mask"]
    assert "value: float32" in seen["hover"]
    assert seen["symbols"] == ["k"]
    assert "add" in seen["completion"]
    [(line, under, message)] = seen["typed"]
    assert (line, under, "did you mean" in message) == (8, "atomic.ad", True)


def test_ruff_formats_kernel_files_and_keeps_their_comments(tmp_path):
    def ruff(*words, **options):
        command = [sys.executable, "-m", "ruff", *words, "--no-cache"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True, **options).stdout

    rough = "#krn: check a=int8[:,::1]\n@kernel\ndef k( a ):\n  a[grid(1),0]=1\n"
    neat = "# krn: check a=int8[:,::1]\n@kernel\ndef k(a):\n    a[grid(1), 0] = 1\n"
    for name in ("named.krn", "found.krn"):
        (tmp_path / name).write_text(rough)
    ruff("format", "named.krn")
    assert ruff("format", "-", input=rough) == (tmp_path / "named.krn").read_text() == neat
    shutil.copy(ROOT / "editors/ruff.toml", tmp_path)
    ruff("format")
    ruff("check")
    assert (tmp_path / "found.krn").read_text() == neat
    assert Krn(tmp_path)("check", "found.krn").stdout == "found.krn:3: k: ok\n"


def test_the_benchmark_gets_the_diagnostics_that_it_expects():
    """Its exit status depends on the time, so only its output counts."""
    command = [sys.executable, ROOT / "bench/editor.py", f"--build={BUILD}", "--edits=2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert (done.stderr, done.stdout.count("median")) == ("", 4)
