# For each file in this folder, `hostctl plugin test` previews the states, applies them, and applies
# them again. They run on this machine as you, so keep them to the scratch folder.
id: web1
files: {kept: same}
states:
  motd:
    PLUGIN_NAME.present:
      - name: '@SCRATCH@/motd'
      - text: "{{ salt['PLUGIN_NAME.greeting']('all') }}"
  kept:
    PLUGIN_NAME.present:
      - name: '@SCRATCH@/kept'
      - text: same
      - watch: [motd]
changes: [motd, kept]
want: {motd: 'Hello all, from web1', kept: same, kept.noted: ''}
