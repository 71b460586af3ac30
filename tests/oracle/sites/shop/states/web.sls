apache2:
  pkg.installed

{% for module in pillar.modules %}
{{ module }}:
  apache_module.enabled
{% endfor %}

/etc/apache2/sites-available/shop.conf:
  file.managed:
    - contents: |
        <VirtualHost *:80>
          ServerName {{ grains.id }}
          ProxyPass / http://127.0.0.1:8000/
        </VirtualHost>

shop-site:
  apache_site.enabled:
    - name: shop

000-default:
  apache_site.disabled
