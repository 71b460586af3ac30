/etc/pki:
  file.directory:
    - mode: '0755'
