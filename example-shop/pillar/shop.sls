shop:
  release: '1.0'
  database:
    name: shop
    user: shop
