"""Proton's transactions, selectors and durable subscriptions, on the owning engine and on another."""

import os
import unittest
import uuid
from collections.abc import Callable
from typing import cast

from proton import Endpoint, Event, Message, Sender
from proton.handlers import TransactionHandler
from proton.reactor import Container, DurableSubscription, Selector, Transaction
from proton.utils import BlockingConnection, BlockingReceiver, LinkDetached

from test_proton import PATIENCE, take


class Outcomes(TransactionHandler):
    """Notes what becomes of each declare and discharge."""

    def __init__(self) -> None:
        self.seen: list[str] = []

    def on_transaction_declared(self, event: Event) -> None:
        self.seen.append("declared")

    def on_transaction_committed(self, event: Event) -> None:
        self.seen.append("committed")

    def on_transaction_aborted(self, event: Event) -> None:
        self.seen.append("aborted")

    def on_transaction_commit_failed(self, event: Event) -> None:
        self.seen.append("failed")


class OwningEngineTest(unittest.TestCase):
    engine = "ME1"

    def setUp(self) -> None:
        self.name = str(uuid.uuid4())
        self.near, self.third = f"near.{self.name}", f"third.{self.name}"
        self.outcomes = Outcomes()

    def connect(self, engine: str, client_id: str | None = None) -> BlockingConnection:
        container = Container()
        container.container_id = client_id or str(uuid.uuid4())
        connection = BlockingConnection(os.environ[f"URL_{engine}"], timeout=PATIENCE, container=container)
        self.addCleanup(connection.close)
        return connection

    def send(self, address: str, *colours: str) -> None:
        sender = self.connect("ME3Gateway").create_sender(address)
        for colour in colours:
            sender.send(Message(body=colour, properties={"colour": colour}))

    def expect(self, connection: BlockingConnection, outcome: str) -> None:
        connection.wait(lambda: bool(self.outcomes.seen))
        self.assertEqual(self.outcomes.seen.pop(), outcome)

    def declare(self, connection: BlockingConnection) -> Transaction:
        assert connection.conn
        transaction: Transaction = connection.container.declare_transaction(connection.conn, handler=self.outcomes)
        self.expect(connection, "declared")
        return transaction

    def take_in(self, transaction: Transaction, receiver: BlockingReceiver, body: str) -> None:
        self.assertEqual(receiver.receive().body, body)
        assert receiver.fetcher
        transaction.accept(receiver.fetcher.unsettled.popleft())

    def test_transaction_moves_a_message_only_when_it_commits(self) -> None:
        self.send(self.near, "red")
        connection = self.connect(self.engine)
        receiver, sender = connection.create_receiver(self.near), connection.create_sender(self.third)
        endings: list[tuple[str, Callable[[Transaction], None]]] = [
            ("aborted", Transaction.abort),
            ("committed", Transaction.commit),
        ]
        for outcome, end in endings:
            transaction = self.declare(connection)
            self.take_in(transaction, receiver, "red")
            transaction.send(cast(Sender, sender.link), Message(body=outcome))
            end(transaction)
            self.expect(connection, outcome)
        connection.close()

        self.send(self.near, "green")
        checker = self.connect(self.engine)
        self.assertEqual(take(checker.create_receiver(self.third)).body, "committed")
        self.assertEqual(take(checker.create_receiver(self.near)).body, "green")

    def test_refused_send_fails_the_commit_and_gives_the_receipt_back(self) -> None:
        self.send(self.near, "red")
        connection = self.connect(self.engine)
        receiver, sender = connection.create_receiver(self.near), connection.create_sender(None)
        transaction = self.declare(connection)
        self.take_in(transaction, receiver, "red")
        transaction.send(cast(Sender, sender.link), Message(address="nowhere"))
        transaction.commit()
        self.expect(connection, "failed")
        self.assertEqual(take(receiver).body, "red")

    def test_selector_picks_and_leaves_the_rest(self) -> None:
        self.send(self.near, "green", "red")
        red = self.connect(self.engine).create_receiver(self.near, options=Selector("colour = 'red'"))
        self.assertEqual(take(red).body, "red")
        self.assertEqual(take(self.connect(self.engine).create_receiver(self.near)).body, "green")

    def test_bad_selector_is_refused_with_its_position(self) -> None:
        with self.assertRaisesRegex(LinkDetached, "amqp:invalid-field.*position 10"):
            self.connect(self.engine).create_receiver(self.near, options=Selector("colour = = 'red'"))

    def test_durable_subscription_outlasts_its_connection_and_ends_when_its_link_is_closed(self) -> None:
        topic = f"prices/{self.name}"

        def subscribe() -> tuple[BlockingConnection, BlockingReceiver]:
            connection = self.connect(self.engine, self.name)
            return connection, connection.create_receiver(topic, name="kept", options=DurableSubscription())

        connection, receiver = subscribe()
        connection.close()
        self.send(topic, "red", "discarded")

        connection, receiver = subscribe()
        self.assertEqual(take(receiver).body, "red")
        link = receiver.link
        link.close()
        connection.wait(lambda: bool(link.state & Endpoint.REMOTE_CLOSED))
        connection.close()

        connection, receiver = subscribe()
        self.send(topic, "green")
        self.assertEqual(take(receiver).body, "green")


class OtherEngineTest(OwningEngineTest):
    engine = "ME2"
