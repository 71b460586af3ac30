home: /opt/shop
port: 8000
workers: 2
settings: {}
