postgresql:
  pkg.installed: []
  cmd.run:
    - name: pg_ctlcluster 15 main start
    - unless: pg_ctlcluster 15 main status

{% set database = pillar.database %}
{{ database.name }}:
  postgres_user.present:
    - name: {{ database.user }}
    - password: {{ database.password }}
    - encrypted: scram-sha-256
  postgres_database.present:
    - owner: {{ database.user }}

hstore:
  postgres_extension.present:
    - maintenance_db: {{ database.name }}

# The cluster's files differ on every run, so what it holds is compared as text.
dump:
  cmd.run:
    - name: su postgres -c 'pg_dumpall --no-role-passwords' | grep -v 'restrict ' >/srv/dump.sql
    - creates: /srv/dump.sql
    - order: last
