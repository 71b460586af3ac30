postgres:
  version: 15
  settings:
    listen_addresses: "'*'"
    max_connections: 50
    ssl_cert_file: "'/etc/pki/server.crt'"
    ssl_key_file: "'/etc/pki/server.key'"

firewall:
  ports:
    postgres: {port: 5432, from: app}
