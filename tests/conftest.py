"""A real Apache Kafka for the tests that need one."""

import os

import pytest

from scripts.broker import cluster, missing_tools

BROKER_VARIABLE = "STREAMDRIFT_TEST_BROKER"


def pytest_addoption(parser):
    parser.addoption("--faults", type=int, default=10, help="how many faults the chaos test inflicts")
    parser.addoption("--fault-seed", type=int, default=1, help="the seed that chooses and times them")
    parser.addoption("--brokers", type=int, default=1, help="the size of the cluster in the chaos test: 1 or 3")
    parser.addoption("--mixes", type=int, default=12, help="how many seeds the property test of event time tries")


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test for want of a program, except in CI, where nothing may go untested."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="session")
def start_cluster(tmp_path_factory, unavailable):
    """Starts brokers of the test's own, for one that restarts or configures them."""
    if tools := missing_tools():
        unavailable(
            f"Kafka cannot be started without {' and '.join(tools)}: install Java 17 and Maven. "
            f"Most tests can also use a broker named by {BROKER_VARIABLE}=host:port."
        )
    started = []

    def start(size, **options):
        started.extend(brokers := cluster(tmp_path_factory.mktemp("broker"), size, **options))
        return brokers

    yield start
    for broker in started:
        broker.kill()


@pytest.fixture(scope="session")
def start_broker(start_cluster):
    return lambda **options: start_cluster(1, **options)[0]


@pytest.fixture(scope="session")
def broker(request):
    """The address of a broker that tests share, each with topics of its own."""
    return os.environ.get(BROKER_VARIABLE) or request.getfixturevalue("start_broker")().address
