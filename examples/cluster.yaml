# A queue on a cluster. It has a queue point on ME2 and another on ME3; ME1 has none.
#
#          ┌── ME2 (jobs) ─┐
#   ME1 ───┤               ├ workers
#          └── ME3 (jobs) ─┘
#
#   $ busway run examples/cluster.yaml
#
# In another terminal: a producer on ME1 spreads its messages, and one on ME2 keeps them there.
#
#   $ busway send jobs spread --count 4
#   $ busway send jobs local --count 3 --url 127.0.0.1:5673
#   $ busway status
#   queue:jobs:ME2  5
#   queue:jobs:ME3  2
#
# A consumer on any engine gathers from both points:
#
#   $ busway receive jobs --url 127.0.0.1:5674 --count 7
#
# A group stays on one point, and so in order:
#
#   $ busway send jobs first --group order-7
#   $ busway send jobs second --group order-7
#   $ busway receive jobs --count 2
#   first
#   second
bus: Works
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
  ME2: {address: 127.0.0.1:5673, admin: 127.0.0.1:8673}
  ME3: {address: 127.0.0.1:5674, admin: 127.0.0.1:8674}
clusters:
  workers: [ME2, ME3]
queues:
  jobs: {member: workers}
