"""Prints the config's schema."""

import json

import yaml

from sortig.config.schema import Schema

if __name__ == "__main__":
    # Through JSON, so that no two keys share an object and YAML writes no aliases.
    document = json.loads(json.dumps(Schema().document()))
    print(yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=110), end="")
