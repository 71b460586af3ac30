/srv/pages:
  mount.mounted:
    - device: pages
    - fstype: tmpfs
    - mkmnt: true

/var/www/pages:
  mount.mounted:
    - device: /srv/pages
    - fstype: none
    - opts: bind
    # Otherwise the second run adds the options of the tmpfs to fstab.
    - bind_mount_copy_active_opts: false
    - mkmnt: true

/dev/archive:
  mount.fstab_present:
    - fs_file: /srv/archive
    - fs_vfstype: ext4
    - fs_mntops: noauto,ro
    - mount: false
