database: {name: shop, user: shop, password: not-a-secret}
modules: [headers, proxy, proxy_http, rewrite]
venv_bin: virtualenv
