"""A small client of `krn lsp`."""

import json
import re
import subprocess
import textwrap

from harness import COMMAND

CURSOR = "‸"
CAPABLE = {
    "textDocument": {
        "hover": {"contentFormat": ["markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "signatureHelp": {"signatureInformation": {"parameterInformation": {"labelOffsetSupport": True}}},
    }
}


def frame(message):
    body = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def position_after(text):
    lines = re.split(r"\r\n|\r|\n", text)
    return {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le", "surrogatepass")) // 2}


def quoted(text, span):
    """The part of one line that a range covers."""
    assert span["start"]["line"] == span["end"]["line"]
    units = re.split(r"\r\n|\r|\n", text)[span["start"]["line"]].encode("utf-16-le")
    return units[2 * span["start"]["character"] : 2 * span["end"]["character"]].decode("utf-16-le")


def clean(text):
    return textwrap.dedent(text).lstrip("\n")


class Client:
    def __init__(self, folder, *flags, capabilities=CAPABLE, **options):
        self.folder = folder
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([COMMAND, "lsp", *flags], cwd=folder, **pipes, **options)
        self.count = 0
        self.texts = {}
        self.published = []
        if capabilities is not None:
            self.request("initialize", {"capabilities": capabilities})

    def __enter__(self):
        return self

    def __exit__(self, fault, *details):
        if fault:
            self.process.kill()
        else:
            self.request("shutdown")
            self.send({"method": "exit"})
        self.process.communicate()
        assert fault or self.process.returncode == 0

    def send(self, *messages):
        self.write(b"".join(map(frame, messages)))

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def receive(self):
        header = self.process.stdout.readline()
        assert header, f"the server ended with {self.process.wait()}"
        assert self.process.stdout.readline() == b"\r\n"
        message = json.loads(self.process.stdout.read(int(header.removeprefix(b"Content-Length: "))))
        if message.get("method") == "textDocument/publishDiagnostics":
            self.published.append(message["params"])
        return message

    def response(self):
        while "id" not in (message := self.receive()):
            pass
        return message

    def request(self, method, parameters=None):
        self.count += 1
        self.send({"id": self.count, "method": method, "params": parameters})
        response = self.response()
        assert (response["id"], response.get("error")) == (self.count, None)
        return response["result"]

    def uri(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def change(self, name, text):
        """The message that opens a document, or replaces its text."""
        self.count += 1
        document = {"uri": self.uri(name), "version": self.count}
        is_open, self.texts[name] = name in self.texts, text
        if is_open:
            parameters = {"textDocument": document, "contentChanges": [{"text": text}]}
            return {"method": "textDocument/didChange", "params": parameters}
        return {"method": "textDocument/didOpen", "params": {"textDocument": document | {"text": text}}}

    def close(self, name):
        del self.texts[name]
        self.send({"method": "textDocument/didClose", "params": {"textDocument": {"uri": self.uri(name)}}})

    def next_diagnostics(self, name, version=None):
        while True:
            sent = self.receive().get("params", {})
            if sent.get("uri") == self.uri(name) and version in (None, sent.get("version")):
                return sent["diagnostics"]

    def check(self, text, name="k.krn"):
        self.send(self.change(name, text))
        return self.next_diagnostics(name, self.count)

    def ask_at(self, method, position, name="k.krn"):
        return self.request(f"textDocument/{method}", {"textDocument": {"uri": self.uri(name)}, "position": position})

    def ask(self, method, marked, name="k.krn"):
        """Asks where the text has its CURSOR."""
        before, after = marked.split(CURSOR)
        self.send(self.change(name, before + after))
        return self.ask_at(method, position_after(before), name)
