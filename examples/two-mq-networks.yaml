# A bus between two IBM MQ networks. Each network sees it as a queue manager named BRIDGE.
#
#   QM1 ═══ West ── East ═══ QM2 ─┬─ QM3
#                                 └─ QM4
#
#   $ busway run examples/two-mq-networks.yaml
#
# In another terminal, print what the administrator of QM1 must run. Until a queue manager answers, messages wait:
#
#   $ busway mq script QM1
#   DEFINE QREMOTE('QM3') RNAME('') RQMNAME('QM3') XMITQ('BRIDGE') REPLACE
#   $ busway send ORDERS@QM1 hello
#   $ busway status
#   link-transmitter:QM1:West  1
bus: BRIDGE
engines:
  West:
    address: 127.0.0.1:5672
    admin: 127.0.0.1:8672
  East:
    address: 127.0.0.1:5673
foreign-buses:
  # Each network is named after its gateway queue manager.
  QM1:
    mq-link:
      gateway: West
      sender: {channel: BRIDGE.TO.QM1, remote: 127.0.0.1:1414}
      receiver: {channel: QM1.TO.BRIDGE, listen: 127.0.0.1:5558}
  QM2:
    mq-link:
      gateway: East
      sender: {channel: BRIDGE.TO.QM2, remote: 127.0.0.1:1415}
      receiver: {channel: QM2.TO.BRIDGE, listen: 127.0.0.1:5559}
  # All the queues of a queue manager behind a gateway.
  QM3: {via: QM2}
aliases:
  # Or just one of them.
  PAY@QM4: {target: PAY@QM4@QM2}
