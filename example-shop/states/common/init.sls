include:
  - .hosts
  - .admins
  - .upkeep
