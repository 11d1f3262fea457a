"""Sends a persistent message to orders, and receives one."""

import sys

from proton import Message
from proton.utils import BlockingConnection

connection = BlockingConnection(sys.argv[1])
connection.create_sender("orders").send(Message(body="hello", durable=True))

receiver = connection.create_receiver("orders")
print(receiver.receive().body)
receiver.accept()
connection.close()
