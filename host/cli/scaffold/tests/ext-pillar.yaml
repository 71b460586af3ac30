# `hostctl plugin test` runs the plugin in the sandbox for each file in this folder.
id: web1
grains: {os: Debian}
config: {greeting: Welcome}
want:
  motd: Welcome from web1, on Debian
