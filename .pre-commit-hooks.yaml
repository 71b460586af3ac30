- id: hostctl-check
  name: hostctl check
  description: Compiles every minion's pillar and states, and reports each fault once
  entry: hostctl check
  language: system
  pass_filenames: false
  always_run: true
