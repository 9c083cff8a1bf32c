"""Site files from documents."""

import json


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def write_site(folder, document, extra=""):
    path = folder / "site.toml"
    path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in document.items()) + extra)
    return path
