/srv/shop/cache:
  mount.mounted:
    - device: tmpfs
    - fstype: tmpfs
    - opts: [size=8m, nosuid]
    - mkmnt: true
