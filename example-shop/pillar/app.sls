shop:
  settings:
    currency: EUR
    page_size: 20

firewall:
  ports:
    shop: {port: 8000, from: lb}

beacons:
  service:
    - services:
        shop:
          onchangeonly: true
    - interval: 2
    - disable_during_state_run: true
