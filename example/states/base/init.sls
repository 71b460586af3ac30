{% for name, user in pillar.users | dictsort %}
user-{{ name }}:
  user.present:
    - name: {{ name }}
    - groups: {{ user.get('groups', []) | json }}
{% endfor %}
