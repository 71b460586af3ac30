# `hostctl plugin test` runs the plugin in the sandbox for each file in this folder.
input: |
  # A comment
  colour = blue
want:
  colour: blue
