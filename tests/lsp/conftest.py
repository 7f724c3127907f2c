import pytest

from lsp.client import Client


@pytest.fixture
def client(tmp_path):
    with Client(tmp_path) as started:
        yield started
