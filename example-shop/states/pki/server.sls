include:
  - .trust

/etc/pki/server.key:
  x509.private_key_managed:
    - keysize: 2048
    - require:
      - file: /etc/pki

/etc/pki/server.crt:
  x509.certificate_managed:
    - ca_server: salt
    - signing_policy: server
    - private_key: /etc/pki/server.key
    - CN: {{ grains.id }}.{{ pillar.domain }}
    - subjectAltName:
      - DNS:{{ grains.id }}.{{ pillar.domain }}
    - days_remaining: 30
    - require:
      - x509: /etc/pki/server.key
