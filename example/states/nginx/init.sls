{% from tpldir ~ '/map.jinja' import nginx %}

nginx:
  pkg.installed:
    - name: {{ nginx.package }}
  service.running:
    - enable: true
    - require:
      - pkg: nginx

{% for name, site in nginx.sites.items() %}
/etc/nginx/conf.d/{{ name }}.conf:
  file.managed:
    - source: salt://nginx/files/site.conf
    - template: jinja
    - group: {{ nginx.user }}
    - context:
        site: {{ site | json }}
    - watch_in:
      - service: nginx
{% endfor %}
