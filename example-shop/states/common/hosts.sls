{% for minion, addresses in salt['mine.get']('*', 'address') | dictsort if minion != grains.id %}
host-{{ minion }}:
  host.present:
    - name: {{ minion }}.{{ pillar.domain }}
    - ip: {{ addresses | first }}
    - clean: true
{% endfor %}

/etc/motd:
  file.managed:
    - contents: |
        {{ grains.id }} is a {{ grains.role }} host of {{ pillar.domain }}, on {{ grains.osfinger }}.
