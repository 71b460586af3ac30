{% from tpldir ~ '/map.jinja' import shop with context %}
{% set release = shop.home ~ '/releases/' ~ shop.release %}

include:
  - pki.trust

shop-packages:
  pkg.installed:
    - pkgs: {{ shop.packages | json }}
    - install_recommends: false
    - reload_modules: true

shop-user:
  user.present:
    - name: shop
    - system: true
    - home: /var/lib/shop
    - shell: /usr/sbin/nologin

shop-code:
  file.recurse:
    - name: {{ release }}
    - source: salt://shop/files/app
    - clean: true
    - exclude_pat: E@__pycache__
    - file_mode: '0644'
    - dir_mode: '0755'

shop-virtualenv:
  virtualenv.managed:
    - name: {{ shop.home }}/venv
    - requirements: salt://shop/files/requirements.txt
    - require:
      - pkg: shop-packages

shop-current:
  file.symlink:
    - name: {{ shop.home }}/current
    - target: {{ release }}
    - require:
      - file: shop-code

shop-config:
  file.serialize:
    - name: /etc/shop/config.json
    - serializer: json
    - makedirs: true
    - group: shop
    - mode: '0640'
    - show_changes: false
    - dataset:
        release: {{ shop.release | yaml_encode }}
        database:
          host: {{ salt['mine.get']('db*', 'address') | sort | first }}.{{ pillar.domain }}
          database: {{ shop.database.name }}
          user: {{ shop.database.user }}
          password: {{ shop.database.password | yaml_encode }}
    - require:
      - user: shop-user

{% for name, value in shop.settings | dictsort %}
shop-setting-{{ name }}:
  shop_setting.present:
    - name: {{ name }}
    - value: {{ value | json }}
    - require:
      - user: shop-user
    - watch_in:
      - service: shop
{% endfor %}

shop-migrate:
  cmd.run:
    - name: {{ shop.home }}/venv/bin/flask --app shop migrate
    - cwd: {{ shop.home }}/current
    - runas: shop
    - shell: /bin/sh
    - env:
      - PYTHONDONTWRITEBYTECODE: '1'
    - onchanges:
      - file: shop-current
    - require:
      - virtualenv: shop-virtualenv
      - file: shop-config
      - x509: /etc/pki/trusted.crt

shop-unit:
  file.managed:
    - name: /etc/systemd/system/shop.service
    - source: salt://shop/files/shop.service.jinja
    - template: jinja
    - context:
        shop: {{ {'home': shop.home, 'port': shop.port, 'workers': shop.workers} | json }}
  module.run:
    - service.systemctl_reload: []
    - onchanges:
      - file: shop-unit

shop:
  service.running:
    - enable: true
    - require:
      - cmd: shop-migrate
      - module: shop-unit
    - watch:
      - file: shop-code
      - file: shop-current
      - file: shop-config
      - file: shop-unit
      - virtualenv: shop-virtualenv

shop-answers:
  http.wait_for_successful_query:
    - name: http://127.0.0.1:{{ shop.port }}/
    - status: 200
    - wait_for: 60
    - request_interval: 1
    - require:
      - service: shop

shop/app/ready:
  event.send:
    - data:
        release: {{ shop.release | yaml_encode }}
    - onchanges:
      - file: shop-unit
    - require:
      - http: shop-answers
