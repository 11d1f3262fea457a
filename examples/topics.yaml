# Topics across links. What is published on Exchange reaches subscribers on Branch, by way of Region.
#
#   ME1 (Branch) <══ link ══ ME2 (Region) <══ link ══ ME3 (Exchange)
#   prices                   prices                   rates
#
#   $ busway run examples/topics.yaml
#
# In another terminal, make a durable subscription on Branch. Only what it matches will cross the links:
#
#   $ busway receive 'prices/fx/*' --subscription desk --timeout 2s
#   $ busway send rates/oil/brent 'brent 80' --url 127.0.0.1:5692
#   $ busway send rates/fx/eur 'eur 1.10' --url 127.0.0.1:5692
#   $ busway receive 'prices/fx/*' --subscription desk --count 1
#   eur 1.10
#
# A publisher can also name the other bus's topic space, which needs no mapping:
#
#   $ busway send prices@Branch/fx/gbp 'gbp 1.30' --url 127.0.0.1:5692
#   $ busway receive 'prices/fx/*' --subscription desk --count 1
#   gbp 1.30
bus: Branch
engines:
  ME1: {address: 127.0.0.1:5672, admin: 127.0.0.1:8672}
topic-spaces:
  prices: {}
foreign-buses:
  Region:
    link: {gateway: ME1, remote: 127.0.0.1:5682}
    subscribe-to: {prices: prices}
---
bus: Region
engines:
  ME2: {address: 127.0.0.1:5682, admin: 127.0.0.1:8682}
topic-spaces:
  prices: {}
foreign-buses:
  Branch: {link: {gateway: ME2}}
  Exchange:
    link: {gateway: ME2, remote: 127.0.0.1:5692}
    subscribe-to: {prices: rates}
---
bus: Exchange
engines:
  ME3: {address: 127.0.0.1:5692, admin: 127.0.0.1:8692}
topic-spaces:
  rates: {}
foreign-buses:
  Region: {link: {gateway: ME3}}
  Branch: {via: Region}
