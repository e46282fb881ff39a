from contextlib import ExitStack

import pytest

from tests.kafka.rig import Rig


@pytest.fixture
def rig_with(request, tmp_path):
    """Makes a `Rig` with these settings, on the shared broker unless given another's address."""
    with ExitStack() as rigs:

        def make(*overrides, address=None):
            return rigs.enter_context(Rig(address or request.getfixturevalue("broker"), tmp_path, *overrides))

        yield make


@pytest.fixture
def rig(rig_with):
    return rig_with("reference.windows=24", "retraining.period=null")
