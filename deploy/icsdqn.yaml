# The gateway's settings. docs/configuration.md has every key.
#   icsdqn run --config icsdqn.yaml --check    finds mistakes
#   SIGHUP                                     puts changes in force

# Learn for a full production cycle, then monitor, then enforce.
mode: learn
data: /var/lib/icsdqn
# rules: rules.yaml

devices:
  # Clients connect to this machine's port 5020 in place of the device.
  - name: compressor
    listen: ":5020"
    address: 192.0.2.10:502

  # A device that takes one connection, and needs time.
  # - name: inverter
  #   listen: ":5021"
  #   address: 192.0.2.11
  #   connection: shared
  #   connect_delay: 2s
  #   pause: 50ms

  # All the units on an RS-485 line.
  # - name: meters
  #   listen: ":5022"
  #   serial: /dev/ttyUSB0
  #   baud: 9600
  #   format: 8E1

# 'icsdqn console' prints the links that sign in. Off loopback it needs TLS.
console:
  listen: 127.0.0.1:8502
  # certificate: console.crt
  # key: console.key

events:
  file: /var/log/icsdqn/eve.json
  # syslog: udp://192.0.2.50:514

# The values below are the defaults.
actions:
  blocked: exception
  overload: exception
  device_down: exception
  malformed: judge
  unpaired_reply: drop

limits:
  connections: 4096
  connections_per_client: 1024
  waiting_requests: 4096
  idle: 1h
  half_sent_frame: 5s
