nginx:
  sites:
    shop:
      names: [shop.example.com, {{ grains.id }}.example.com]
