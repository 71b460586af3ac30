"""Applies the SLS `s` with Salt, and prints the results as JSON. The argument is `test`."""

import json
import logging
import sys
from typing import Any

import salt.client
import salt.state

call = salt.state.State.call


def call_alone(self: Any, *args: Any, **kwargs: Any) -> Any:
    """Keeps one trial from deciding another.

    Some wrong arguments end Salt's whole run, and the status of an earlier state's command is taken
    for that of a later condition's function.
    """
    self.state_con.pop("retcode", None)
    try:
        return call(self, *args, **kwargs)
    except Exception as error:
        return {"result": False, "changes": {}, "comment": f"It ends the run: {error}"}


logging.disable()
salt.state.State.call = call_alone
# No trial brings a module, and loading them all again after a change is most of Salt's time.
salt.state.State.check_refresh = lambda *_: None
ran = salt.client.Caller("/site/minion").cmd("state.apply", "s", test=sys.argv[1] == "True")
if not isinstance(ran, dict):
    sys.exit(ran)
json.dump({"local": ran}, sys.stdout, default=str)
