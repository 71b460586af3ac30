{% set postgres = pillar.postgres %}
{% set database = pillar.shop.database %}
{% set etc = '/etc/postgresql/%s/main' | format(postgres.version) %}

include:
  - pki.server

extend:
  /etc/pki/server.key:
    x509:
      - user: postgres
      - mode: '0600'
      - require:
        - pkg: postgresql

postgresql:
  pkg.installed:
    - install_recommends: false
    - reload_modules: true
  service.running:
    - name: postgresql@{{ postgres.version }}-main
    - watch:
      - file: {{ etc }}/conf.d/shop.conf
      - x509: /etc/pki/server.crt

{{ etc }}/conf.d/shop.conf:
  file.managed:
    - user: postgres
    - contents:
      {%- for key, value in postgres.settings | dictsort %}
      - {{ (key ~ ' = ' ~ value) | yaml_dquote }}
      {%- endfor %}
    - require:
      - pkg: postgresql

pg_hba:
  file.blockreplace:
    - name: {{ etc }}/pg_hba.conf
    - marker_start: '# BEGIN shop'
    - marker_end: '# END shop'
    - content: |
        {%- for minion, addresses in salt['mine.get']('role:app', 'address', 'grain') | dictsort %}
        hostssl {{ database.name }} {{ database.user }} {{ addresses[0] }}/32 scram-sha-256
        {%- endfor %}
    - append_if_not_found: true
    - backup: false
    - require:
      - pkg: postgresql
    - require_in:
      - service: postgresql
  cmd.run:
    - name: pg_ctlcluster {{ postgres.version }} main reload
    - onchanges:
      - file: pg_hba
    - require:
      - service: postgresql

shop-database:
  postgres_user.present:
    - name: {{ database.user }}
    - password: {{ database.password | yaml_encode }}
    - encrypted: scram-sha-256
    - login: true
    - require:
      - service: postgresql
  postgres_database.present:
    - name: {{ database.name }}
    - owner: {{ database.user }}
    - encoding: UTF8
    - template: template0
    - require:
      - postgres_user: shop-database
  postgres_extension.present:
    - name: pgcrypto
    - maintenance_db: {{ database.name }}
    - require:
      - postgres_database: shop-database

reports:
  postgres_group.present:
    - require:
      - service: postgresql
  postgres_privileges.present:
    - object_name: {{ database.name }}
    - object_type: database
    - privileges: [CONNECT]
    - require:
      - postgres_group: reports
      - postgres_database: shop-database

/var/backups/shop:
  file.directory:
    - user: postgres
    - mode: '0700'
    - require:
      - pkg: postgresql
  cron.present:
    - name: pg_dump -Fc {{ database.name }} > /var/backups/shop/$(date +\%a).dump
    - identifier: shop-backup
    - user: postgres
    - hour: 3
    - minute: 17
    - require:
      - file: /var/backups/shop
