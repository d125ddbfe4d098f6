import pytest
from support.gate_keeper import Desk


@pytest.fixture
def new_desk(tmp_path):
    made = []

    def make(**gates):
        made.append(Desk(tmp_path / f"home{len(made)}", **gates))
        return made[-1]

    yield make
    for desk in made:
        desk.keeper.ledger.close()


@pytest.fixture
def desk(new_desk):
    return new_desk()
