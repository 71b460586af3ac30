virtualenv:
  pkg.installed

shop-account:
  user.present:
    - name: shop
    - system: true
    - home: /srv/shop
    - createhome: false

/srv/shop/env:
  virtualenv.managed:
    - system_site_packages: false
