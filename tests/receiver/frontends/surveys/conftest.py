import pytest


@pytest.fixture
def save(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else "".join(text).encode())
        return tmp_path / name

    return save
