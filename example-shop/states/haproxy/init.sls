include:
  - pki.server

haproxy:
  pkg.installed:
    - install_recommends: false
  file.managed:
    - name: /etc/haproxy/haproxy.cfg
    - source: salt://haproxy/haproxy.cfg.jinja
    - template: jinja
    - check_cmd: /usr/sbin/haproxy -c -f
    - require:
      - pkg: haproxy
      - file: /etc/pki/server.crt.key
      - x509: /etc/pki/server.crt
  service.running:
    - enable: true
    - reload: true
    - watch:
      - file: haproxy
      - x509: /etc/pki/server.crt

# HAProxy looks for the key beside the certificate.
/etc/pki/server.crt.key:
  file.symlink:
    - target: server.key
    - require:
      - x509: /etc/pki/server.key
