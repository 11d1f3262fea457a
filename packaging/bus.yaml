# yaml-language-server: $schema=/usr/share/busway/bus.schema.json
#
# One engine, for this machine only. /usr/share/busway/examples has more.
# After an edit: busway check /etc/busway/bus.yaml && systemctl reload busway
bus: Bus1
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
queues:
  "*": {} # any queue, made on first use
