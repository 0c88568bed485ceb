"""Lists the commands, settings and metrics. Run in a release's checkout, it prints interface.json.

It imports by the release's paths, which today's code answers to as well.
"""

import json
import sys
from importlib import import_module

import click
from pydantic import BaseModel

_SETTINGS = ("Poller", "Consumer", "Alerting", "Switch", "Status", "Common", "Base")


def _commands(name, command):
    yield name, {}
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for one in command.params:
        facts = {"required": one.required, "repeatable": one.multiple, "values": one.nargs}
        facts |= {"default": one.to_info_dict()["default"], "choices": list(getattr(one.type, "choices", ()))}
        if one in arguments:
            yield f"{name} <argument {arguments.index(one) + 1}>", facts
        else:
            facts |= {"flag": one.is_flag, "given_bare": one.to_info_dict()["flag_value"]}
            yield from ((f"{name} {spelling}", facts) for spelling in [*one.opts, *one.secondary_opts])
    for spelling in command.context_settings.get("help_option_names", ()):
        yield f"{name} {spelling}", {}
    for subcommand, found in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {subcommand}", found)


def commands():
    programs = {"poller": "producer.cli", "consumer": "consumer.cli", "wdtsync": "ops.cli"}
    return dict(pair for name, module in programs.items() for pair in _commands(name, import_module(module).main))


def settings():
    sections = {"tables_name": [import_module("core.tables.settings").TableSettings]}
    for model in _SETTINGS:
        for name, field in getattr(import_module("core.settings"), f"{model}Settings").model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
                sections.setdefault(name, []).append(field.annotation)
    return {
        f"wdtsync_{name}_{key}".upper(): (
            {"required": True}
            if field.is_required()
            else {"required": False, "default": field.get_default(call_default_factory=True)}
        )
        for name, models in sorted(sections.items())
        for model in models
        for key, field in model.model_fields.items()
    }


def metrics():
    module = import_module("core.metrics")
    return {
        one.name: {"type": one.kind, "labels": one.labels, "served_by": group}
        for group in ("PIPELINE", "POLLER", "CONSUMER")
        for one in getattr(module, group).declared
    }


def interface():
    """Returns the facts about each command, option, setting and metric, in JSON's types."""
    return json.loads(json.dumps(commands() | settings() | metrics(), default=str))


if __name__ == "__main__":
    sys.path[0] = ""
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in interface().items()) + "\n}")
