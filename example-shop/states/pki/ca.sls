include:
  - pki

/etc/pki/ca.key:
  x509.private_key_managed:
    - algo: ec
    - keysize: 256
    - require:
      - file: /etc/pki

/etc/pki/ca.crt:
  x509.certificate_managed:
    - signing_private_key: /etc/pki/ca.key
    - CN: Shop CA
    - basicConstraints: critical, CA:true
    - keyUsage: critical, cRLSign, keyCertSign
    - subjectKeyIdentifier: hash
    - days_valid: 3650
    - require:
      - x509: /etc/pki/ca.key

publish-ca:
  module.run:
    - mine.update: []
    - onchanges:
      - x509: /etc/pki/ca.crt
