app:
  port: 8080
  name: shop
  debug: false
  nothing: null
  hosts: [b.example, a.example]
  limits: {soft: 1.5, hard: 3}
  motd: "two\nlines"
users:
  - {name: zoe, uid: 1002, groups: [adm]}
  - {name: Al, uid: 1001, groups: []}
own: {colour: red, weight: 2}
80: http
