"""Qpid Proton against running engines. `go test ./test/clients` starts them and runs this."""

import os
import unittest
import uuid

from proton import Described, Message, int32, symbol, ulong
from proton.reactor import AtMostOnce
from proton.utils import BlockingConnection, BlockingReceiver, LinkDetached

PATIENCE = 60  # seconds; only a hang should reach it


def take(receiver: BlockingReceiver) -> Message:
    message = receiver.receive()
    receiver.accept()
    return message


class ProtonTest(unittest.TestCase):
    def setUp(self) -> None:
        self.near = f"near.{uuid.uuid4()}"
        self.far = f"far.{uuid.uuid4()}"

    def connect(self, engine: str) -> BlockingConnection:
        connection = BlockingConnection(os.environ[f"URL_{engine}"], timeout=PATIENCE)
        self.addCleanup(connection.close)
        return connection

    def test_answer_comes_from_the_other_bus_to_a_dynamic_queue(self) -> None:
        requester, responder = self.connect("ME2"), self.connect("ME5")
        answers = requester.create_receiver(None, dynamic=True)
        request = Message(body="ping", id=uuid.uuid4(), reply_to=answers.remote_source.address)
        requester.create_sender("Q1@Bus2").send(request)

        got = take(responder.create_receiver("Q1"))
        self.assertEqual(got.body, "ping")
        responder.create_sender(got.reply_to).send(Message(body="pong", correlation_id=got.id))

        answer = take(answers)
        self.assertEqual((answer.body, answer.correlation_id), ("pong", request.id))

    def test_sender_and_receiver_may_share_a_link_name(self) -> None:
        connection = self.connect("ME1")
        sender, receiver = connection.create_sender(self.near), connection.create_receiver(self.near)
        self.assertEqual(sender.name, receiver.name)
        sender.send(Message(body="same name"))
        self.assertEqual(take(receiver).body, "same name")

    def test_aborted_delivery_is_dropped_and_the_link_goes_on(self) -> None:
        connection = self.connect("ME1")
        sender = connection.create_sender(self.near)
        link = sender.link
        connection.wait(lambda: link.credit > 0)
        for size in (1_000, 3_000_000):
            delivery = link.delivery(f"aborted-{size}")
            link.stream(Message(body=bytes(size)).encode()[: size // 2])
            connection.wait(lambda: link.session.outgoing_bytes == 0)
            delivery.abort()
        sender.send(Message(body="whole"))
        self.assertEqual(take(connection.create_receiver(self.near)).body, "whole")

    def test_binary_value_of_many_frames_and_property_types_cross_the_link(self) -> None:
        properties = {"small": int32(-1), "large": ulong(2**63), "kind": symbol("scan")}
        sent = Message(body=os.urandom(1_000_000), properties=properties)
        self.connect("ME1").create_sender(f"{self.far}@Bus2").send(sent)

        got = take(self.connect("ME5").create_receiver(self.far))
        self.assertTrue(got.body == sent.body, "the body has changed")
        self.assertFalse(got.inferred, "the value has become a data section")
        self.assertEqual(repr(got.properties), repr(properties))

    def test_body_may_be_a_described_value(self) -> None:
        body = Described(symbol("example:point"), [3, 4])
        self.connect("ME1").create_sender(self.near).send(Message(body=body))
        self.assertEqual(take(self.connect("ME2").create_receiver(self.near)).body, body)

    def test_presettled_and_unsettled_messages_keep_their_order(self) -> None:
        connection = self.connect("ME1")
        presettled = connection.create_sender(self.near, name="presettled", options=AtMostOnce())
        unsettled = connection.create_sender(self.near, name="unsettled")
        for n in range(0, 40, 2):
            presettled.send(Message(body=n))
            unsettled.send(Message(body=n + 1))
        receiver = connection.create_receiver(self.near, credit=10)
        self.assertEqual([take(receiver).body for _ in range(40)], list(range(40)))

    def test_address_comes_back_as_it_was_spelt(self) -> None:
        address = f"queue://{self.far}?busName=Bus2"
        sender = self.connect("ME1").create_sender(address)
        self.assertEqual(sender.remote_target.address, address)
        sender.send(Message(body="spelt"))
        self.assertEqual(take(self.connect("ME5").create_receiver(self.far)).body, "spelt")

    def test_unknown_bus_ends_only_its_link(self) -> None:
        connection = self.connect("ME1")
        with self.assertRaisesRegex(LinkDetached, "amqp:not-found.*Bus9"):
            connection.create_sender("Q1@Bus9")
        connection.create_sender(self.near).send(Message(body="after"))
        self.assertEqual(take(connection.create_receiver(self.near)).body, "after")
