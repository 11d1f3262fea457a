# Two buses and a link. What applications on ME1 and ME2 send to Q1@Bus2 crosses both gateways and is consumed at ME5.
#
#   ME1 ─┐
#        ├─ ME3Gateway ═══ link ═══ ME4Gateway ── ME5 (Q1)
#   ME2 ─┘
#
#   $ busway run examples/two-buses.yaml
#
# In another terminal, send on Bus1, see the message wait on Bus2, and take it:
#
#   $ busway send Q1@Bus2 hello
#   $ busway status --admin 127.0.0.1:8682
#   queue:Q1:ME5  1
#   $ busway receive Q1 --url 127.0.0.1:5683 --count 1
#   hello
bus: Bus1
engines:
  ME1:
    address: 127.0.0.1:5672
    admin: 127.0.0.1:8672
  ME2:
    address: 127.0.0.1:5673
  ME3Gateway:
    address: 127.0.0.1:5674
queues:
  replies:
    member: ME1
foreign-buses:
  Bus2:
    link:
      gateway: ME3Gateway
      remote: 127.0.0.1:5682
---
bus: Bus2
engines:
  ME4Gateway:
    address: 127.0.0.1:5682
    admin: 127.0.0.1:8682
  ME5:
    address: 127.0.0.1:5683
    admin: 127.0.0.1:8683
queues:
  Q1:
    member: ME5
foreign-buses:
  Bus1:
    link:
      gateway: ME4Gateway
      remote: 127.0.0.1:5674
