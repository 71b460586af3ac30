base:
  '*':
    - common
    - firewall
  'role:master':
    - match: grain
    - pki.ca
  'role:db':
    - match: grain
    - postgres
  'G@role:app and G@os_family:Debian':
    - shop
  'role:lb':
    - match: grain
    - haproxy
