/srv/pages:
  file.directory:
    - mode: '0750'

/var/www/pages:
  mount.mounted:
    - device: /srv/pages
    - fstype: none
    - opts: bind
    - mkmnt: true

/dev/archive:
  mount.fstab_present:
    - fs_file: /srv/archive
    - fs_vfstype: ext4
    - fs_mntops: noauto,ro
    - mount: false
