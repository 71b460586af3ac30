master_address: 10.77.0.1
domain: shop.test

mine_functions:
  address:
    - mine_function: network.ip_addrs
    - cidr: 10.77.0.0/24

admins:
  ada:
    uid: 2001
    sudo: true
    keys:
      - AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl
  deploy:
    uid: 2002
  bob:
    absent: true

firewall:
  ports:
    ssh: {port: 22}
