# Aliases and a foreign destination. Applications on Shop use names that the bus file can point anywhere.
#
#   pay ──> billing ──> invoices@Finance      ME1 (Shop) ═══ link ═══ ME2 (Finance)
#   orders@Legacy ──> orders                  orders                  invoices
#
#   $ busway run examples/aliases.yaml
#
# In another terminal, follow a chain of aliases, and see which entry decides each attribute:
#
#   $ busway route pay
#   alias        pay stands for billing
#   alias        billing stands for invoices@Finance
#   next hop     Finance
#   $ busway send pay 'invoice 1'
#   $ busway receive invoices --url 127.0.0.1:5682 --count 1
#   invoice 1
#
# There is no bus Legacy any more, but its queue's name still works:
#
#   $ busway send orders@Legacy 'order 1'
#   $ busway receive orders --count 1
#   order 1
#
# The rest of Finance is closed to this bus:
#
#   $ busway route payroll@Finance
#   send-allowed  false
bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  orders: {}
aliases:
  pay: {target: billing, priority: 8}
  billing: {target: invoices@Finance}
  orders@Legacy: {target: orders}
foreign-destinations:
  invoices@Finance: {send-allowed: true, default-reliability: reliable-persistent, producer-override: false}
foreign-buses:
  Finance:
    link: {gateway: ME1, remote: 127.0.0.1:5682}
    defaults: {send-allowed: false}
---
bus: Finance
engines:
  ME2: {address: 127.0.0.1:5682, admin: 127.0.0.1:8682}
queues:
  invoices: {}
  payroll: {}
foreign-buses:
  Shop: {link: {gateway: ME2}}
