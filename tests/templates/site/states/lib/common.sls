shared:
  test.nop:
    - name: alias
    - user: root
/etc/shared:
  file.managed:
    - mode: 600
    - require:
      - test: shared
