haproxy:
  timeouts:
    server: 20s

firewall:
  ports:
    http: {port: 80}
    https: {port: 443}
