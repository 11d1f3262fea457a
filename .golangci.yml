version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - revive
    - unconvert
    - unparam
  settings:
    misspell:
      locale: UK
      ignore-rules: [humanize, unauthorized, adress] # a library, an AMQP error condition, and a typo that tests make
    depguard:
      # The layers of internal/, from the top. No package imports one from a layer above its own.
      rules:
        server:
          files: ["**/internal/server/**", "!$test"]
          deny: [&cli {pkg: busway/internal/cli$}]
        admin:
          files: ["**/internal/admin/**", "!$test"]
          deny: [*cli, &server {pkg: busway/internal/server}]
        doors:
          files: ["**/internal/app/**", "**/internal/peer/**", "**/internal/mq/**", "**/internal/bridge/**", "!**/internal/mq/wire/**", "!$test"]
          deny: [*cli, *server, &admin {pkg: busway/internal/admin}]
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny: [*cli, *server, *admin, &app {pkg: busway/internal/app}, &peer {pkg: busway/internal/peer},
            &mq {pkg: busway/internal/mq$}, &bridge {pkg: busway/internal/bridge}]
        point:
          files: ["**/internal/point/**", "**/internal/stream/**", "**/internal/remote/**", "**/internal/topology/**", "!$test"]
          deny: [*cli, *server, *admin, *app, *peer, *mq, *bridge, &engine {pkg: busway/internal/engine}]
        list:
          files: ["**/internal/list/**", "**/internal/topic/**", "**/internal/mediation/**", "**/internal/auth/**", "!$test"]
          deny: [*cli, *server, *admin, *app, *peer, *mq, *bridge, *engine, &point {pkg: busway/internal/point},
            &stream {pkg: busway/internal/stream}, &remote {pkg: busway/internal/remote}, &topology {pkg: busway/internal/topology}]
        store:
          files: ["**/internal/store/**", "**/internal/history/**", "**/internal/selector/**", "!$test"]
          deny: [*cli, *server, *admin, *app, *peer, *mq, *bridge, *engine, *point, *stream, *remote, *topology,
            &list {pkg: busway/internal/list}, &topic {pkg: busway/internal/topic},
            &mediation {pkg: busway/internal/mediation}, &auth {pkg: busway/internal/auth}]
        load:
          files: ["**/internal/load/**", "!$test"]
          deny: [*cli, *server, *admin, *app, *peer, *mq, *bridge, *engine, *point, *stream, *remote, *topology, *list, *topic,
            *mediation, *auth, &store {pkg: busway/internal/store}, &selector {pkg: busway/internal/selector}]
        client:
          files: ["**/internal/client/**", "!$test"]
          deny: [*cli, *server, *admin, *app, *peer, *mq, *bridge, *engine, *point, *stream, *remote, *topology, *list, *topic,
            *mediation, *auth, *store, *selector, &load {pkg: busway/internal/load}]
        message:
          files: ["**/internal/message/**", "**/internal/amqp/**", "!**/internal/amqp/wire/**", "!$test"]
          deny: [*cli, *server, *admin, *app, *peer, *mq, *bridge, *engine, *point, *stream, *remote, *topology, *list, *topic,
            *mediation, *auth, *store, *selector, *load, &client {pkg: busway/internal/client}]
        wire:
          files: ["**/internal/amqp/wire/**", "**/internal/mq/wire/**", "**/internal/codec/**", "**/internal/budget/**", "**/internal/tlsconn/**",
            "**/internal/redial/**", "**/internal/wake/**", "!$test"]
          deny: [*cli, *server, *admin, *app, *peer, *mq, *bridge, *engine, *point, *stream, *remote, *topology, *list, *topic,
            *mediation, *auth, *store, *selector, *load, *client, &message {pkg: busway/internal/message},
            &amqp {pkg: busway/internal/amqp$}]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-serial-runners: true
