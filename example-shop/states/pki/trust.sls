include:
  - pki

/etc/pki/trusted.crt:
  x509.pem_managed:
    - text: {{ salt['mine.get']('salt', 'ca_certificate')['salt'] | yaml_encode }}
    - require:
      - file: /etc/pki
