"""Qpid Proton over TLS. security_test.go runs this, with an address and a folder of certificates."""

import sys
import unittest

from proton import Message, SSLDomain
from proton.utils import BlockingConnection, LinkDetached

from test_proton import PATIENCE, take

ADDRESS, CERTIFICATES = sys.argv[1:]


class TlsTest(unittest.TestCase):
    def setUp(self) -> None:
        self.tls = SSLDomain(SSLDomain.MODE_CLIENT)
        self.tls.set_trusted_ca_db(f"{CERTIFICATES}/ca.pem")
        self.tls.set_peer_authentication(SSLDomain.VERIFY_PEER)

    def expect_to_be(self, user: str, url: str) -> None:
        connection = BlockingConnection(url, timeout=PATIENCE, ssl_domain=self.tls)
        self.addCleanup(connection.close)
        queue, body = f"orders.{user}", "x" * 300_000
        connection.create_sender(queue).send(Message(body=body, user_id=user.encode()))
        self.assertEqual(take(connection.create_receiver(queue)).body, body)
        with self.assertRaisesRegex(LinkDetached, f"{user}.* lacks the sender role"):
            connection.create_sender("vault")

    def test_password(self) -> None:
        self.expect_to_be("alice", f"amqps://alice:wonderland@{ADDRESS}")

    def test_certificate(self) -> None:
        self.tls.set_credentials(f"{CERTIFICATES}/teller.pem", f"{CERTIFICATES}/teller.key", None)
        self.expect_to_be("teller", f"amqps://{ADDRESS}")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
