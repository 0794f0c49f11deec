import pytest

from support.ports import NAMES, Port


@pytest.fixture(params=NAMES)
def port(request):
    return Port(request.param)


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, Port) else None
