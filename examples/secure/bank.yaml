# docs/security.md shows how to run this with shop.yaml.
bus: Bank
engines:
  ME1: {address: 127.0.0.1:5681, admin: 127.0.0.1:8681}
queues:
  payments: {}
  vault: {}
foreign-buses:
  Shop:
    link: {gateway: ME1, ca: certs/shop-ca.pem}

tls: {cert: certs/bank.pem, key: certs/bank.key, ca: certs/bank-ca.pem, mutual: true}
roles:
  connector: [teller]
  sender: {payments: [Shop], receipts@Shop: [teller]}
  receiver: {payments: [teller]}
  viewer: [teller]
