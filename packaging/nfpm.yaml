name: rlserver
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The rlserver project
description: |
  Rate-limiter server that speaks the Redis protocol
  Any Redis client gets an exact decision in one round trip, from a token bucket,
  leaky bucket, sliding window or fixed window.
suggests: [redis-tools]
contents:
  - {src: "${BINARY}", dst: /usr/bin/rlserver, expand: true, file_info: {mode: 0755}}
  - {src: packaging/rlserver.service, dst: /usr/lib/systemd/system/rlserver.service, file_info: {mode: 0644}}
  - {src: packaging/rlserver.env, dst: /etc/rlserver/rlserver.env, type: "config|noreplace", file_info: {mode: 0600}}
  - {src: README.md, dst: /usr/share/doc/rlserver/README.md}
  - {src: docs, dst: /usr/share/doc/rlserver/docs, type: tree}
  - {src: examples, dst: /usr/share/doc/rlserver/examples, type: tree}
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
  postremove: packaging/postrm
