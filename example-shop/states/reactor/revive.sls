{% if not data['shop']['running'] %}
revive:
  local.service.start:
    - tgt: {{ data['id'] }}
    - args:
      - name: shop
{% endif %}
