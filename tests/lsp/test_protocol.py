"""`krn lsp` with clients that are hasty or broken."""

import os
import random
import re
from pathlib import Path

import pytest

from fuzz.seeds import write_seeds
from lsp.client import Client, frame, position_after

GOOD = "@kernel\ndef k(a: int8[:]):\n    a[0] = 1\n"
BAD = GOOD.replace("1", "lenght(a)")


def hover(client, number):
    parameters = {"textDocument": {"uri": client.uri("k.krn")}, "position": {"line": 2, "character": 4}}
    return {"id": number, "method": "textDocument/hover", "params": parameters}


@pytest.mark.parametrize(
    ("data", "number", "code"),
    [
        (frame(b"{nonsense"), None, -32700),
        (frame(b""), None, -32700),
        (frame(b"[" * 10000), None, -32700),
        (b"Content-Length: many\r\n\r\n", None, -32700),
        (b"Content-Length: 99999999999999999999\r\n\r\n", None, -32700),
        (b"Content-Length: 2\r\n\r\n{too long}", None, -32700),
        (frame(b"[1]"), None, -32600),
        (frame({"id": 7}), 7, -32600),
        (frame({"id": [], "method": "shutdown"}), None, -32600),
        (frame({"id": "x", "method": "textDocument/rename"}), "x", -32601),
        (frame({"id": 7, "method": "initialize"}), 7, -32600),
        (frame({"id": 7, "method": "textDocument/hover", "params": 3}), 7, -32602),
        (frame({"id": 7, "method": "textDocument/hover", "params": {"textDocument": {"uri": "a:b"}}}), 7, -32602),
    ],
    ids=range(13),
)
def test_a_bad_message_gets_an_error_and_the_next_an_answer(client, data, number, code):
    client.write(data)
    response = client.response()
    assert (response["id"], response["error"]["code"]) == (number, code)
    assert len(client.check(BAD)) == 1


def test_bad_notifications_are_ignored(client):
    client.check(GOOD)
    for method in [
        "$/unknown",
        "$/cancelRequest",
        *(f"textDocument/did{what}" for what in ("Open", "Change", "Close")),
    ]:
        for parameters in [None, 1, {}, {"textDocument": {"uri": 1}}, {"textDocument": {"uri": "file:///other"}}]:
            client.send({"method": method, "params": parameters})
    client.send({"id": 1, "result": None})
    assert "int8[:]" in client.ask_at("hover", {"line": 2, "character": 4})["contents"]["value"]
    assert client.ask_at("hover", {"line": 2**40, "character": 2**40}) is None
    assert client.ask_at("hover", {"line": 0, "character": 0}, "closed.krn") is None


def test_a_message_may_come_in_pieces_and_with_other_headers(client):
    data = b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\n" + frame(client.change("k.krn", BAD))
    for byte in data.replace(b"Content-Length", b"content-length"):
        client.write(bytes([byte]))
    assert len(client.next_diagnostics("k.krn")) == 1


def test_text_that_is_not_unicode(client):
    assert len(client.check(f"# \ud83d \0 \\ud83d 😀\n{BAD}")) == 1
    client.write(frame(client.change("k.krn", f"# ~~\n{GOOD}")).replace(b"~~", b"\xff\xe2"))
    assert client.next_diagnostics("k.krn") == []


def test_a_buffer_with_no_file(client):
    assert len(client.check(BAD, "untitled:Untitled-1")) == 1


# One write of up to 4096 bytes reaches the server whole.
def test_a_cancelled_request_is_not_worked_on(client):
    client.check(GOOD)
    client.send(hover(client, "a"), hover(client, "b"), {"method": "$/cancelRequest", "params": {"id": "a"}})
    assert client.response()["error"]["code"] == -32800
    assert "int8[:]" in client.response()["result"]["contents"]["value"]


def test_a_burst_of_edits_is_checked_once(client):
    client.send(*(client.change("k.krn", text) for text in [GOOD, BAD] * 6))
    assert len(client.next_diagnostics("k.krn")) == 1
    last = client.count
    client.close("k.krn")
    assert client.next_diagnostics("k.krn") == []
    assert [sent["version"] for sent in client.published] == [last, last]


def test_the_order_of_a_session(tmp_path):
    client = Client(tmp_path, capabilities=None)
    client.send(hover(client, 1), {"id": 2, "method": "initialize"}, {"id": 3, "method": "shutdown"}, hover(client, 4))
    assert [client.response().get("error", {}).get("code") for _ in range(4)] == [-32002, None, None, -32600]
    client.process.communicate()
    assert client.process.returncode == 0


@pytest.mark.parametrize("last", [b"", frame({"method": "exit"}), b"Content-Length: 50\r\n\r\n{"])
def test_an_end_with_no_shutdown_fails(tmp_path, last):
    client = Client(tmp_path)
    assert client.process.communicate(last)[0] == b""
    assert client.process.returncode == 1


def test_no_driver_or_compiler_is_loaded(client):
    client.check(GOOD)
    assert not re.search("OpenCL|libcuda|nvrtc|libclang[-.]", Path(f"/proc/{client.process.pid}/maps").read_text())


def typed_for_editors(text):
    """Turns the fuzzer's line of types into a comment for each kernel."""
    types = re.search(r"#types (.*)", text)
    words = (types[1].split() if types else []) + ["float32[::1]", "int32[:,::1]", "int64"] * 9

    def add_comment(header):
        names = re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\[.*?\]", "", header[1]))
        return f"{header[0]}  # krn: check {' '.join(f'{n}={w.lstrip(chr(61))}' for n, w in zip(names, words))}"

    return re.sub(r"^ *def \w+\((.*)\):$", add_comment, text, flags=re.M)


def test_the_fuzzers_sources(client, tmp_path):
    """Each seed is checked whole, and then asked about where it is cut short, as if it were being typed."""
    seeds = write_seeds("source", tmp_path / "seeds")
    rounds = int(os.environ.get("KRN_LSP_ROUNDS", "1"))
    numbers, answered = random.Random(rounds), set()
    for seed in seeds:
        text = typed_for_editors(seed.read_text(errors="replace"))
        for found in client.check(text):
            assert found["range"]["end"]["line"] <= position_after(text)["line"]
        for method in ["hover", "completion", "definition", "signatureHelp"] * rounds:
            place = numbers.choice([word.end() for word in re.finditer(r"[.(]|\b(?=\w)", text)] or [0])
            end = (text + "\n").index("\n", place) if numbers.random() < 0.3 else place
            client.send(client.change("k.krn", text[:place] + text[end:]))
            if client.ask_at(method, position_after(text[:place])):
                answered.add(method)
    assert len(answered) == 4
