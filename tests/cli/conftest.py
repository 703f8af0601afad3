import pytest
from cli_files import Desk, save


@pytest.fixture
def empty_desk(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("items.csv", [{"item": item, "text": f"About {item}"} for item in "abcd"])
    return Desk(cli)


@pytest.fixture
def desk(empty_desk):
    empty_desk.init()
    return empty_desk
