from typing import Any

__grains__: dict[str, Any]


def ext_pillar(minion_id: str, pillar: dict[str, Any], *args: Any, **kwargs: Any) -> dict[str, Any]:
    """`args` and `kwargs` are what follows the plugin's name in `ext_pillar`."""
    greeting = kwargs.get("greeting", "Hello")
    system = __grains__.get("os", "an unknown system")  # noqa: F821
    return {"motd": f"{greeting} from {minion_id}, on {system}"}
