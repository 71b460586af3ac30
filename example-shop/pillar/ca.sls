mine_functions:
  ca_certificate:
    - mine_function: x509.get_pem_entry
    - /etc/pki/ca.crt

x509_signing_policies:
  server:
    - minions: 'E@(lb|db)[0-9]+'
    - signing_private_key: /etc/pki/ca.key
    - signing_cert: /etc/pki/ca.crt
    - basicConstraints: critical, CA:false
    - keyUsage: critical, digitalSignature, keyEncipherment
    - extendedKeyUsage: serverAuth
    - subjectKeyIdentifier: hash
    - authorityKeyIdentifier: keyid:always
    - days_valid: 90

firewall:
  ports:
    salt: {port: '4505:4506'}
