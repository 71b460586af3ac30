# Builds the whole site, in the order in which its parts need each other.
sync:
  salt.function:
    - name: saltutil.sync_all
    - tgt: '*'

mine:
  salt.function:
    - name: mine.update
    - tgt: '*'
    - require:
      - salt: sync

{% set roles = ['master', 'db', 'lb', 'app'] %}
{% for role in roles %}
{{ role }}:
  salt.state:
    - tgt: role:{{ role }}
    - tgt_type: grain
    - highstate: true
    {%- if role == 'app' %}
    - batch: 1
    {%- endif %}
    - require:
      - salt: {{ 'mine' if loop.first else loop.previtem }}
{% endfor %}
