# Rolls a release out, one application server at a time, each taken out of the load balancer meanwhile.
{% set release = salt['pillar.get']('release') %}
{% set apps = salt['saltutil.runner']('mine.get', tgt='role:app', fun='address', tgt_type='grain') | sort %}

{% for app in apps %}
drain-{{ app }}:
  salt.function:
    - name: balancer.set_state
    - tgt: lb*
    - arg: [{{ app }}, maint]
    {%- if not loop.first %}
    - require:
      - salt: restore-{{ loop.previtem }}
    {%- endif %}

deploy-{{ app }}:
  salt.state:
    - tgt: {{ app }}
    - sls: [shop]
    - pillar:
        shop:
          release: {{ release | string | yaml_encode }}
    - require:
      - salt: drain-{{ app }}

restore-{{ app }}:
  salt.function:
    - name: balancer.set_state
    - tgt: lb*
    - arg: [{{ app }}]
    - kwarg:
        state: ready
    - require:
      - salt: deploy-{{ app }}
{% endfor %}

announce:
  salt.runner:
    - name: event.send
    - tag: shop/deployed
    - data:
        release: {{ release | string | yaml_encode }}
    - require:
      - salt: restore-{{ apps | last }}
