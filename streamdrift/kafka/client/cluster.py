"""Makes clients for one cluster, and explains why it cannot be reached."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import partial
from logging.handlers import BufferingHandler
from threading import Thread
from typing import Any, TypeVar

import zstandard
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.record import default_records

from streamdrift.config import KafkaSettings
from streamdrift.errors import UserError
from streamdrift.kafka.client.logins import login_options
from streamdrift.kafka.client.options import client_options
from streamdrift.kafka.client.tls import tls_context
from streamdrift.kafka.client.unpacking import allow_empty_batches

T = TypeVar("T")
# On summaries and state this level takes half the time of the usual 3, for a sixth more bytes.
# kafka-python has no option for it, so it holds for every producer of the process.
default_records.zstd_encode = partial(zstandard.compress, level=-1)
_DENIED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
)
_MISCONFIGURED = (
    errors.KafkaConfigurationError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTransactionTimeoutError,
)


class Cluster:
    """The address and the options that every client of one command shares."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.address = settings.bootstrap_servers
        self._options: dict[str, Any] = client_options(settings.client) | {
            "bootstrap_servers": self.address.split(","),
            "metrics_enabled": False,
        }
        self._options["ssl_context"] = tls_context(self._options)
        self._options |= login_options(self._options)
        self.request_ms: int = self._options["request_timeout_ms"]
        self.session_ms: int = self._options["session_timeout_ms"]
        self.transaction_ms: int = self._options["transaction_timeout_ms"]

    def admin(self) -> Any:
        return self._client(KafkaAdminClient)

    def consumer(self, **options: object) -> Any:
        """It reads only what was committed, and raises where an offset is missing rather than skip ahead."""
        safe = {"isolation_level": "read_committed", "enable_auto_commit": False, "auto_offset_reset": "none"}
        consumer = self._client(KafkaConsumer, **safe | {"fetch_max_wait_ms": 100} | options)
        allow_empty_batches(consumer)
        _wait_for_all_leaders(consumer)
        return consumer

    def producer(self, **options: object) -> Any:
        return self._client(KafkaProducer, **{"batch_size": 256 * 1024, "linger_ms": 20} | options)

    @contextmanager
    def first_contact(self) -> Iterator[Any]:
        """An admin client for the start of a command, when any failure is the user's to mend."""
        # The client raises a bare timeout whatever went wrong, and gives the cause only to its log.
        said, logger = BufferingHandler(capacity=10_000), logging.getLogger("kafka.net.manager")
        logger.addHandler(said)
        try:
            with refusals(), closing(self.admin()) as admin:
                yield admin
        except errors.KafkaError as error:
            causes = [arg for record in said.buffer for arg in record.args or () if isinstance(arg, Exception)]
            cause = next((cause for cause in causes if not isinstance(cause, errors.KafkaTimeoutError)), error)
            raise UserError(
                f"Cannot connect to Kafka at {self.address} ({cause}). Check that it is running, and check "
                "kafka.bootstrap_servers. A broker that disconnects has refused the protocol, the certificate "
                "or the login in kafka.client."
            ) from None
        finally:
            logger.removeHandler(said)

    def _client(self, kind: Any, **options: object) -> Any:
        client = kind(**{key: value for key, value in self._options.items() if key in kind.DEFAULT_CONFIG} | options)
        # kafka-python 3.0 drops this option on the way, and would have the broker make a deleted topic anew.
        metadata = client._metadata if kind is KafkaProducer else client._manager.cluster
        metadata.config["allow_auto_create_topics"] = False
        return client


def _wait_for_all_leaders(consumer: Any) -> None:
    """Asked for offsets, kafka-python passes over a partition that has no leader just then, unless none has one.

    It then raises KeyError or, in a search by time, says that the partition has no such record.
    """
    group_by_leader = consumer._fetcher._group_list_offset_requests

    def all_or_none(wanted: dict[Any, int]) -> Any:
        by_leader = group_by_leader(wanted)
        return by_leader if sum(map(len, by_leader.values())) == len(wanted) else {}

    consumer._fetcher._group_list_offset_requests = all_or_none


@contextmanager
def refusals() -> Iterator[None]:
    """Turns the errors that no retry would cure into a `UserError`."""
    try:
        yield
    except _DENIED as error:
        raise UserError(f"Kafka denied access ({error}). Grant the rights listed in docs/operations.md.") from None
    except _MISCONFIGURED as error:
        raise UserError(f"An option in kafka.client was refused ({error}). Change or remove it.") from None


def within(timeout_ms: int, call: Callable[[], T]) -> T:
    """Puts a deadline on a call that has none. One that misses it is left running, so discard its client."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        return outcome.result(timeout_ms / 1000)
    except TimeoutError:
        raise errors.KafkaTimeoutError(f"no answer in {timeout_ms / 1000:g} s") from None
