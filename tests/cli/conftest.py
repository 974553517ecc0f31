import pytest

from hcjax._src.cli.main import main
from hcjax._src.problem import finder


@pytest.fixture(autouse=True)
def two_finders(monkeypatch):
    """The finder's own tests train all of its networks."""
    monkeypatch.setattr(finder, "FOLDS", 2)


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        found = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
