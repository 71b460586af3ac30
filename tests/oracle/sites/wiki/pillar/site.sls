readers: [ann, bob]
venv_bin: virtualenv
