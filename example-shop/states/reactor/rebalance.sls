rebalance:
  local.state.apply:
    - tgt: role:lb
    - tgt_type: grain
    - args:
      - mods: haproxy
      - queue: true
