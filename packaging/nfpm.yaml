# scripts/release fills the folder STAGE, and runs this.
name: busway
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The Busway authors
license: Apache-2.0
description: |
  Store-and-forward message bus for AMQP 1.0 and JMS
  Messages cross engines, links and other buses exactly once and in order.
umask: 0o022
contents:
  - {src: "${STAGE}/busway", dst: /usr/bin/busway, expand: true}
  - {src: packaging/bus.yaml, dst: /etc/busway/bus.yaml, type: config|noreplace}
  - {src: packaging/busway.service, dst: /usr/lib/systemd/system/busway.service}
  - {src: packaging/sysusers.conf, dst: /usr/lib/sysusers.d/busway.conf}
  - {src: "${STAGE}/completions/busway.bash", dst: /usr/share/bash-completion/completions/busway, expand: true}
  - {src: "${STAGE}/completions/busway.fish", dst: /usr/share/fish/vendor_completions.d/busway.fish, expand: true}
  - {src: "${STAGE}/completions/busway.zsh", dst: /usr/share/zsh/vendor-completions/_busway, expand: true, packager: deb}
  - {src: "${STAGE}/completions/busway.zsh", dst: /usr/share/zsh/site-functions/_busway, expand: true, packager: rpm}
  - {src: "${STAGE}/bus.schema.json", dst: /usr/share/busway/bus.schema.json, expand: true}
  - {src: "${STAGE}/examples", dst: /usr/share/busway/examples, type: tree, expand: true}
  - {src: "${STAGE}/docs", dst: /usr/share/doc/busway/docs, type: tree, expand: true}
  - {src: /usr/share/busway/examples, dst: /usr/share/doc/busway/examples, type: symlink}
  - {src: "${STAGE}/[A-Z]*", dst: /usr/share/doc/busway/, expand: true}
scripts:
  postinstall: packaging/after-install.sh
  preremove: packaging/before-remove.sh
