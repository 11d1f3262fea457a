# A hub with sites. The sites dial, so they can be behind NAT, and a new one needs no change to the hub's file.
#
#   ME2 (site1) ═══ dials ═══╗
#                            ╠═> ME1 (Hub)
#   ME3 (site2) ═══ dials ═══╝
#
#   $ busway run examples/hub.yaml --engine ME1 --engine ME2
#
# In another terminal, send from site1 to the hub, and to site2, which has never dialled in:
#
#   $ busway send sales@Hub '2 teas' --url 127.0.0.1:5682
#   $ busway receive sales --count 1
#   2 teas
#   $ busway send inbox@site2 'any tea left?' --url 127.0.0.1:5682
#   $ busway status
#   link-transmitter:site2:ME1  1
#
# Start site2 in a third, and it gets what the hub has kept:
#
#   $ busway run examples/hub.yaml --engine ME3
#   $ busway receive inbox --url 127.0.0.1:5692 --count 1
#   any tea left?
bus: Hub
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  sales: {}
foreign-buses:
  "site*": {link: {gateway: ME1, max-bytes: 1GiB}}
---
bus: site1
engines:
  ME2: {address: 127.0.0.1:5682, admin: 127.0.0.1:8682}
queues:
  inbox: {}
foreign-buses:
  Hub: {link: {gateway: ME2, remote: 127.0.0.1:5672}}
  "site*": {via: Hub}
---
bus: site2
engines:
  ME3: {address: 127.0.0.1:5692, admin: 127.0.0.1:8692}
queues:
  inbox: {}
foreign-buses:
  Hub: {link: {gateway: ME3, remote: 127.0.0.1:5672}}
  "site*": {via: Hub}
