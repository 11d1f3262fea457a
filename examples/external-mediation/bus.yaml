# An external mediation: a Java program masks card numbers before any consumer can see them.
#
#   producer ──> [mediation point] ──> CardMasker ──> payments ──> consumer
#                └──────────── one transaction ─────────────┘
#
#   $ busway run examples/external-mediation/bus.yaml
#
# In another terminal, send a payment. It waits at the mediation point:
#
#   $ busway send payments 'card 4111111111111111, 20 euros'
#   $ busway status
#   mediation:payments:ME1  1
#
# Start the program in a third, with Java 17 or later, and the payment arrives:
#
#   $ mvn --quiet --file examples/external-mediation compile exec:java -Dexec.args='amqp://127.0.0.1:5672 payments'
#   $ busway receive payments --count 1
#   card ************1111, 20 euros
bus: Till
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  payments: {}
mediations:
  payments: {external: true}
