postgresql:
  pkg.installed: []
  cmd.run:
    - name: pg_ctlcluster 15 main start
    - unless: pg_ctlcluster 15 main status

readers:
  postgres_group.present: []
  postgres_privileges.present:
    - object_name: wiki
    - object_type: database
    - privileges: [CONNECT, TEMPORARY]
    - require:
      - postgres_database: wiki

wiki:
  postgres_database.present:
    - encoding: UTF8
    - template: template0

{% for name in pillar.readers %}
{{ name }}:
  postgres_user.present:
    - groups: readers
{% endfor %}

# The cluster's files differ on every run, so what it holds is compared as text.
dump:
  cmd.run:
    - name: su postgres -c 'pg_dumpall --no-role-passwords' | grep -v 'restrict ' >/srv/dump.sql
    - creates: /srv/dump.sql
    - order: last
