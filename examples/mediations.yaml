# A mediation with CEL steps. It runs on ME2, so what is sent at ME1 goes there and back.
#
#   ME1 ──> ME2: drop, set, route ──┬──> orders         (all on ME1)
#                                   ├──> orders.eu
#                                   └──> orders.failed
#
#   $ busway run examples/mediations.yaml
#
# In another terminal: a test order is dropped, and a real one gains a property.
#
#   $ busway send orders '{"total": 1}' --property test=yes
#   $ busway send orders '{"total": 2500}'
#   $ busway receive orders --count 1 --json
#   "tier":"gold"
#
# An order from Europe goes elsewhere:
#
#   $ busway send orders '{"total": 40}' --property region=eu
#   $ busway receive orders.eu --count 1
#   {"total": 40}
#
# One that a step fails on is set aside unchanged, with the error:
#
#   $ busway send orders '{"sum": 7}'
#   $ busway receive orders.failed --count 1 --json
#   no such key: total
bus: Sales
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  ME2: {address: 127.0.0.1:5673, admin: 127.0.0.1:8673}
queues:
  orders: {member: ME1, exception: orders.failed}
  orders.eu: {member: ME1}
  orders.failed: {member: ME1}
mediations:
  orders:
    member: ME2
    steps:
      - drop: properties.test == 'yes'
      - set: {tier: "json.total > 1000.0 ? 'gold' : 'standard'"}
      - selector: region = 'eu'
        route: "'orders.eu'"
