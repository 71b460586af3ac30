base:
  '*':
    - base
  'G@roles:web':
    - nginx
