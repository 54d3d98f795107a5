# The Debian package. deploy/build runs nfpm on this, in a folder with what it has built.
name: icsdqn
arch: ${GOARCH}
version: ${VERSION}
section: net
priority: optional
maintainer: icsdqn maintainers <root@localhost>
description: |-
  defensive gateway for industrial control networks
  icsdqn stands inline on Modbus and EtherCAT, learns what is normal, and
  reports or blocks what is not.
deb:
  predepends: [passwd]
umask: 0o022

contents:
  - {src: icsdqn, dst: /usr/bin/icsdqn}
  - {dst: /etc/icsdqn, type: dir, file_info: {mode: 0o750, group: icsdqn}}
  - {src: deploy/icsdqn.yaml, dst: /etc/icsdqn/icsdqn.yaml, type: config|noreplace}
  - {src: deploy/systemd/icsdqn.service, dst: /lib/systemd/system/icsdqn.service}
  - {src: deploy/systemd/*.conf, dst: /usr/share/icsdqn/}
  - {src: docs/, dst: /usr/share/doc/icsdqn, type: tree}
  - {src: completion.bash, dst: /usr/share/bash-completion/completions/icsdqn}
  - {src: completion.zsh, dst: /usr/share/zsh/vendor-completions/_icsdqn}
  - {src: completion.fish, dst: /usr/share/fish/vendor_completions.d/icsdqn.fish}

scripts:
  preinstall: deploy/debian/preinst
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm
