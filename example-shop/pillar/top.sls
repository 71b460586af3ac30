base:
  '*':
    - common
  'salt':
    - ca
  'lb*':
    - lb
  'app* or db*':
    - match: compound
    - shop
    - secrets
  'app*':
    - app
  'db*':
    - db
