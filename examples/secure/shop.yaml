# docs/security.md shows how to run this with bank.yaml.
bus: Shop
engines:
  ME1: {address: 127.0.0.1:5671, admin: 127.0.0.1:8671}
queues:
  receipts: {}
foreign-buses:
  Bank:
    link: {gateway: ME1, remote: 127.0.0.1:5681, ca: certs/bank-ca.pem}

tls: {cert: certs/shop.pem, key: certs/shop.key, ca: certs/shop-ca.pem}
users:
  alice: {password: "${ALICE_HASH}", groups: [checkout]}
roles:
  connector: [checkout]
  sender: {payments@Bank: [checkout], receipts: [Bank]}
  receiver: {receipts: [checkout]}
  admin: [alice]
