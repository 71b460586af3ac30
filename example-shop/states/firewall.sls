iptables-persistent:
  pkg.installed

{% macro accept(id) %}
firewall-{{ id }}:
  iptables.append:
    - table: filter
    - chain: INPUT
    - jump: ACCEPT
    {%- for key, value in kwargs | dictsort %}
    - {{ key | replace('_', '-') }}: {{ value | yaml_encode if value is string else value }}
    {%- endfor %}
    - save: true
    - require:
      - pkg: iptables-persistent
    - require_in:
      - iptables: firewall-policy
{% endmacro %}

{{ accept('loopback', in_interface='lo') }}
{{ accept('established', match='conntrack', ctstate='RELATED,ESTABLISHED') }}
{# The minion's connections are older than the firewall, which therefore does not know them. #}
{{ accept('master', protocol='tcp', source=pillar.master_address, sport='4505:4506') }}

{% for name, rule in pillar.firewall.ports | dictsort %}
{% if 'from' in rule %}
{% for minion, addresses in salt['mine.get']('role:' ~ rule['from'], 'address', tgt_type='grain') | dictsort %}
{{ accept(name ~ '-' ~ minion, protocol='tcp', dport=rule.port, source=addresses[0], comment=name ~ ' from ' ~ minion) }}
{% endfor %}
{% else %}
{{ accept(name, protocol='tcp', dport=rule.port, comment=name) }}
{% endif %}
{% endfor %}

firewall-policy:
  iptables.set_policy:
    - chain: INPUT
    - policy: DROP
    - save: true
