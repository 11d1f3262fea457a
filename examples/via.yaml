# An indirect bus. West and East have no link, so Middle stores and forwards what they send each other.
#
#   ME1 (West) ═══ link ═══ ME2 (Middle) ═══ link ═══ ME3 (East)
#   replies                                           quotes
#
#   $ busway run examples/via.yaml --engine ME1 --engine ME2
#
# In another terminal, send a request. East is not running, so it waits in Middle:
#
#   $ busway route quotes@East
#   next hop     Middle
#   $ busway send quotes@East 'price of tea?' --reply-to replies
#   $ busway status --admin 127.0.0.1:8682
#   link-transmitter:East:ME2  1
#
# Start East in a third. The reply-to has gained its bus, and the answer goes back the same way:
#
#   $ busway run examples/via.yaml --engine ME3
#   $ busway receive quotes --url 127.0.0.1:5692 --count 1 --json
#   "reply_to":"replies@West"
#   $ busway send replies@West '3 euros' --url 127.0.0.1:5692
#   $ busway receive replies --count 1
#   3 euros
bus: West
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  replies: {}
foreign-buses:
  Middle: {link: {gateway: ME1, remote: 127.0.0.1:5682}}
  East: {via: Middle}
---
bus: Middle
engines:
  ME2: {address: 127.0.0.1:5682, admin: 127.0.0.1:8682}
foreign-buses:
  West: {link: {gateway: ME2}}
  East: {link: {gateway: ME2}}
---
bus: East
engines:
  ME3: {address: 127.0.0.1:5692, admin: 127.0.0.1:8692}
queues:
  quotes: {}
foreign-buses:
  Middle: {link: {gateway: ME3, remote: 127.0.0.1:5682}}
  West: {via: Middle}
