# Another broker as a foreign bus. So that this runs as it is, a second bus plays the broker: it knows nothing of Shop,
# and sees only an AMQP client. For RabbitMQ, change `remote` and add `address: /queues/{name}`; for Artemis, `remote`.
#
#   ME1 (Shop) ═══ amqp-link ═══ any AMQP 1.0 broker
#   replies  ◄────── pull ────── returns
#                                orders
#
#   $ busway run examples/amqp-link.yaml
#
# In another terminal, send a request. Its reply-to becomes the queue there that is pulled into `replies`:
#
#   $ busway send orders@Warehouse '2 teapots' --reply-to replies
#   $ busway receive orders --url 127.0.0.1:5682 --count 1 --json
#   "reply_to":"returns"
#   $ busway send returns 'sold out' --url 127.0.0.1:5682
#   $ busway receive replies --count 1
#   sold out
bus: Shop
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  replies: {}
  undelivered: {}
foreign-buses:
  Warehouse:
    amqp-link:
      gateway: ME1
      remote: amqp://127.0.0.1:5682
      exception: undelivered
      pull: {returns: replies}
---
bus: StandIn
engines:
  Broker: {address: 127.0.0.1:5682}
queues:
  orders: {}
  returns: {}
