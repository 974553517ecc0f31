import pytest

from hcjax._src.cli.main import main


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        found = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
