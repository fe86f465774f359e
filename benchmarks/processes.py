"""Each figure is a first call in a fresh process, so that no tool profits from another."""

import importlib
import json
import os
import statistics
import subprocess
import sys


def in_new_process(function, *args):
    """What the function returns, as JSON. `None` if it fails or runs out of time."""
    call = [function.__module__, function.__name__, *map(str, args)]
    done = subprocess.run([sys.executable, "-m", __name__, *call], capture_output=True, text=True)
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "Error" in line]
        print(f"  {args[0]}: {(errors or [done.stderr])[-1][:160]}", file=sys.stderr)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def medians(function, cases, rounds):
    """For each named tuple of arguments, the median of each figure, or `None`.

    The cases take turns, since a machine's speed drifts. One that fails is not tried again.
    """
    results = {name: [] for name in cases}
    for _ in range(rounds):
        for name, found in results.items():
            if None not in found:
                found.append(in_new_process(function, *cases[name]))
    return {
        name: None if None in found else list(map(statistics.median, zip(*found, strict=True)))
        for name, found in results.items()
    }


def import_nbviz(*modules):
    """With what it would import during its first call, since imports are left out for all."""
    for module in ("hosts.show", *modules):
        importlib.import_module(f"nbviz.{module}")
    importlib.import_module("pygraphviz")
    importlib.import_module("PIL.Image").preinit()
    return sys.modules["nbviz"]


if __name__ == "__main__":
    _, module, name, *arguments = sys.argv
    result = getattr(importlib.import_module(module), name)(*arguments)
    print(f"\n{json.dumps(result)}", flush=True)
    os._exit(0)  # The peers' servers would keep the process alive.
