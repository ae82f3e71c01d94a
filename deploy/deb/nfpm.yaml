# dist.sh sets VERSION, ARCH and STAGE.
name: rarcane
version: ${VERSION}
arch: ${ARCH}
section: admin
priority: optional
maintainer: The rarcane project
description: |
  MCP server and CLI for Arcane
  Lets AI agents and scripts run a Docker homelab through Arcane, within the
  limits that its operator sets.
depends:
  - ca-certificates
umask: 0o022
contents:
  - src: ${STAGE}/rarcane
    dst: /usr/bin/rarcane
    expand: true
  - src: systemd/rarcane.service
    dst: /lib/systemd/system/rarcane.service
  - dst: /etc/rarcane
    type: dir
    file_info:
      mode: 0o755
  - src: ${STAGE}/docs
    dst: /usr/share/doc/rarcane/docs
    type: tree
    expand: true
  - src: systemd/rarcane-*
    dst: /usr/share/doc/rarcane/systemd/
  - src: ${STAGE}/deploy/examples
    dst: /usr/share/doc/rarcane/deploy/examples
    type: tree
    expand: true
  - src: ${STAGE}/deploy/grafana
    dst: /usr/share/doc/rarcane/deploy/grafana
    type: tree
    expand: true
  - src: ${STAGE}/deploy/prometheus
    dst: /usr/share/doc/rarcane/deploy/prometheus
    type: tree
    expand: true
scripts:
  postinstall: deploy/deb/postinst
  preremove: deploy/deb/prerm
  postremove: deploy/deb/postrm
