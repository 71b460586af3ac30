users:
  deploy:
    groups: [adm]
