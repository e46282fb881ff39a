"""A real Apache Kafka for the tests that need one."""

import os

import pytest

from scripts.broker import Broker, free_port, missing_tools

BROKER_VARIABLE = "STREAMDRIFT_TEST_BROKER"


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=5, help="how many faults the chaos test inflicts")
    parser.addoption("--fault-seed", type=int, default=1, help="the seed that chooses and times them")
    parser.addoption("--mixes", type=int, default=12, help="how many seeds the property test of event time tries")


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test for want of a program, except in CI, where nothing may go untested."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="session")
def start_broker(tmp_path_factory, unavailable):
    """Starts a broker of the test's own, for one that restarts or configures it."""
    if tools := missing_tools():
        unavailable(
            f"Kafka cannot be started without {' and '.join(tools)}: install Java 17 and Maven. "
            f"Most tests can also use a broker named by {BROKER_VARIABLE}=host:port."
        )
    started = []

    def start(**options):
        broker = Broker(tmp_path_factory.mktemp("broker"), free_port(), **options)
        broker.start()
        started.append(broker)
        return broker

    yield start
    for broker in started:
        broker.kill()


@pytest.fixture(scope="session")
def broker(request):
    """The address of a broker that tests share, each with topics of its own."""
    return os.environ.get(BROKER_VARIABLE) or request.getfixturevalue("start_broker")().address
