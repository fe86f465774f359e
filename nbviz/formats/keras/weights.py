"""Give each layer its weights, from either of the two layouts that Keras has written."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from nbviz.formats.keras.config import Layer
from nbviz.formats.keras.hdf5 import Contents
from nbviz.formats.keras.weight_names import in_usual_order, role_of, slot_of, variable_names
from nbviz.ir import Var

_LAYER_LISTS = ("layers", "_layer_checkpoint_dependencies")
"""The second is where Keras 2.12 and 2.13 put them, numbered 0, 2, 4."""
_NOT_WEIGHTS = re.compile(r"(^|/)(\w*optimizer|_?(compile_)?metrics\w*|_?loss_tracker)/")
_NUMBERED = re.compile(r"(.*?)(?:_(\d{1,9}))?", re.DOTALL)


def is_legacy(contents: Contents) -> bool:
    return "model_weights" in contents.attributes or bool(contents.names("", "layer_names"))


def bind(model: Layer, contents: Contents) -> None:
    shared: dict[int, Layer] = {}
    if is_legacy(contents):
        _bind_legacy(model, contents)
    else:
        _Positional(contents).bind(model, "", set())
    for layer in walk(model):
        layer.weights = in_usual_order(layer.weights)
        if layer.shared_id is not None:
            layer.weights = shared.setdefault(layer.shared_id, layer).weights


def by_name(contents: Contents) -> dict[str, Var]:
    """Without a config, the weights by their dotted names."""
    model = Layer("", "", {})
    bind(model, contents)
    for name, var in model.weights.items():
        var.name = name
    return model.weights


def walk(model: Layer) -> Iterator[Layer]:
    yield model
    for layer in model.layers or ():
        yield from walk(layer)


def _add(layer: Layer, parts: list[str], var: Var) -> None:
    slot = slot_of(layer, parts)
    while slot in layer.weights:
        slot += "'"
    var.role = role_of(layer, parts[-1], var)
    layer.weights[slot] = var


def _bind_legacy(model: Layer, contents: Contents) -> None:
    """Each layer of the outermost model has a group, which lists its weights by their paths."""
    root = "model_weights" if "model_weights" in contents.attributes else ""
    layers = {layer.name: layer for layer in model.layers or ()}
    for name in dict.fromkeys([*contents.names(root, "layer_names"), "top_level_model_weights"]):
        group = f"{root}/{name}".lstrip("/")
        found = []
        for path in dict.fromkeys(contents.names(group, "weight_names")):
            var = contents.datasets.get(f"{group}/{path}")
            var = var or Var(path, role="parameter", absent="it is missing, or in another file")
            # Transformers spells `layer.0` as `layer_._0`.
            found.append((re.sub(r":\d+$", "", path).replace("_._", ".").split("/"), var))
        if name in layers:
            _share_out(layers[name], found)
            continue
        for parts, var in found:
            own = _below(name, parts)
            _add(model, own if name == "top_level_model_weights" else [name, *own], var)


def _share_out(layer: Layer, found: list[tuple[list[str], Var]]) -> None:
    """In a nested model, only a weight's path tells its layer."""
    if layer.layers is None:
        for parts, var in found:
            _add(layer, _below(layer.name, parts), var)
        return
    owners = {each.name: child for child in layer.layers for each in walk(child)}
    owners |= {child.name: child for child in layer.layers}
    shares: dict[Layer | None, list[tuple[list[str], Var]]] = {}
    # TensorFlow 1 numbers a name that is taken, and then does so to each layer of the model.
    for is_numbered in (False, True):
        attempt: dict[Layer | None, list[tuple[list[str], Var]]] = defaultdict(list)
        for parts, var in found:
            path = [re.sub(r"_\d+$", "", part) if is_numbered else part for part in parts[:-1]]
            names = ("/".join(path[at : at + n]) for at in range(len(path)) for n in (2, 1))
            attempt[next((owners[name] for name in names if name in owners), None)] += [
                (parts, var)
            ]
        if not shares or len(attempt[None]) < len(shares.get(None, ())):
            shares = attempt
    for owner, members in shares.items():
        for parts, var in members if owner is None else ():
            _add(layer, _below(layer.name, parts), var)
        if owner is not None:
            _share_out(owner, members)


def _below(name: str, parts: list[str]) -> list[str]:
    """The path from the layer on. If it does not name the layer, it starts with an older name."""
    own = name.rpartition("/")[2]
    start = parts.index(own) + 1 if own in parts[:-1] else min(1, len(parts) - 1)
    return parts[start:]


class _Positional:
    """A layer's group is named after its class, and its variables are numbered."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._children: dict[str, list[str]] = defaultdict(list)
        self._variables: dict[str, dict[str, Var]] = defaultdict(dict)
        paths = [*contents.attributes, *contents.datasets]
        # A name with backslashes is one group, and stands for several.
        every = {
            "/".join(p[:n]) for p in (x.split("/") for x in paths) for n in range(1, len(p) + 1)
        }
        for path in sorted(every - {""}, key=_natural):
            parent, _, name = path.rpartition("/")
            if name != "vars" and path not in contents.datasets:
                self._children[parent].append(path)
            elif path in contents.datasets and not _NOT_WEIGHTS.search(path):
                owner, _, last = parent.rpartition("/")
                if last == "vars":
                    self._variables[owner][name] = contents.datasets[path]

    def bind(self, layer: Layer, path: str, seen: set[int]) -> None:
        groups: dict[str, list[str]] = defaultdict(list)
        for holder in _LAYER_LISTS:
            for group in self._children.get(f"{path}/{holder}".lstrip("/"), ()):
                groups[_natural(group.rpartition("/")[2])[0][0].replace("_", "")].append(group)
        named = {self._name(group): group for each in groups.values() for group in each}
        for child in layer.layers or ():
            # A layer that is met again is not saved again.
            if child.is_operation or child.shared_id in seen:
                continue
            seen.update({child.shared_id} - {None})  # type: ignore[arg-type]
            alike = groups[child.type.lower().replace("_", "")]
            found = named.get(child.name, next((g for g in alike if not self._name(g)), None))
            if found is not None:
                alike[:] = [group for group in alike if group != found]
                self.bind(child, found, seen)
        self._gather(layer, path, [])

    def _gather(self, layer: Layer, path: str, parts: list[str]) -> None:
        """All that is below the group and that no layer has taken."""
        variables = self._variables.pop(path, {})
        names = variable_names(layer, parts, self._name(path), variables)
        for name, var in zip(names, variables.values(), strict=True):
            _add(layer, [*parts, name], var)
        for child in self._children.pop(path, ()):
            name = child.rpartition("/")[2]
            is_listed = parts[-1:] == ["layers"] and self._name(child)
            below = [*parts[:-1], is_listed] if is_listed else [*parts, name.lstrip("_") or name]
            self._gather(layer, child, below)

    def _name(self, path: str) -> str:
        """Keras 3.6 and later write the layer's own name."""
        return self._contents.text(f"{path}/vars".lstrip("/"), "name")


def _natural(path: str) -> list[tuple[str, int]]:
    parts = (f"_{part}" if part.isdigit() else part for part in path.split("/"))
    matches = (_NUMBERED.fullmatch(part) for part in parts)
    return [(found[1], int(found[2] or 0)) for found in matches if found]
