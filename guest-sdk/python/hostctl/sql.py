"""Queries on the connections that the operator granted."""

from typing import Any

from wit_world.imports import sql

from . import _host


def query(connection: str, statement: str, *parameters: object) -> list[dict[str, Any]]:
    """Runs a statement on a granted connection, and returns each row as a dict by column.

    `parameters` are bound to the database's own placeholders: `?`, or `$1` in PostgreSQL.
    """
    table = _host.ask(sql.query, connection, statement, _host.pack(parameters))
    return [dict(zip(table.columns, row, strict=True)) for row in _host.unpack(table.rows)]
