"""A shop with one page, which shows that every part of the site works."""

import json
import socket
import ssl
from pathlib import Path

import flask
import pg8000.native

app = flask.Flask(__name__)
config = json.loads(Path("/etc/shop/config.json").read_text())


def connect():
    trust = ssl.create_default_context(cafile="/etc/pki/trusted.crt")
    return pg8000.native.Connection(**config["database"], ssl_context=trust)


@app.cli.command()
def migrate():
    with connect() as database:
        database.run("CREATE TABLE IF NOT EXISTS products AS SELECT 'tea' AS name")


@app.get("/")
def products():
    settings = json.loads(Path("/var/lib/shop/settings.json").read_text())
    with connect() as database:
        names = [name for (name,) in database.run("SELECT name FROM products")]
    return {
        "host": socket.gethostname(),
        "release": config["release"],
        "products": names,
        **settings,
    }
