"""The `role` grain: the host's name without its number."""

import re
import socket


def role():
    name = re.sub(r"\d+$", "", socket.gethostname().split(".")[0])
    return {"role": "master" if name == "salt" else name}
