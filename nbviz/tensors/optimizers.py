"""The state of an optimizer, under the names of its parameters."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter
from typing import Any

State = dict[str, object]


def optimizer_state(x: Any) -> Callable[[], State] | None:
    """A function that gives the state as it is then, or `None` if `x` is no optimizer."""
    for (module, path), state in _STATES.items():
        if module in sys.modules and isinstance(x, attrgetter(path)(sys.modules[module])):
            return partial(state, x)
    return None


def _of_torch(optimizer: Any) -> State:
    groups = optimizer.param_groups
    parameters = [parameter for group in groups for parameter in group["params"]]
    given = [name for group in groups for name in group.get("param_names", ())]
    names = given or _names(parameters, sys.modules["torch"].nn.Module)
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names)]
    state: State = {
        name: optimizer.state[parameter]
        for name, parameter in zip(names, parameters, strict=True)
        if optimizer.state.get(parameter)
    }
    settings = [
        {k: v for k, v in group.items() if k not in ("params", "param_names")} for group in groups
    ]
    return state | {"param_groups": settings}


def _of_paddle(optimizer: Any) -> State:
    """Its keys start with the unique name of a parameter: `linear_0.w_0_moment1_0`."""
    listed = optimizer._parameter_list or []
    groups = [item["params"] if isinstance(item, dict) else [item] for item in listed]
    parameters = [parameter for group in groups for parameter in group]
    names = _names(parameters, sys.modules["paddle"].nn.Layer)
    known = {parameter.name: name for parameter, name in zip(parameters, names, strict=True)}
    state: dict[str, Any] = {}
    for key, value in optimizer.state_dict().items():
        cuts = (at for at in reversed(range(len(key))) if key[at] == "_" and key[:at] in known)
        if (cut := next(cuts, None)) is None:
            state[key] = value
        else:
            state.setdefault(known[key[:cut]], {})[key[cut + 1 :].removesuffix("_0")] = value
    return state


def _of_keras(optimizer: Any) -> State:
    return {variable.name: variable for variable in optimizer.variables}


def _of_flax(optimizer: Any) -> State:
    return dict(sys.modules["flax.nnx"].state(optimizer))


def _names(parameters: list[Any], module_class: type) -> list[str]:
    """An optimizer is given parameters without their model, so this looks for the model."""
    modules: list[Any] = [each for each in gc.get_objects() if issubclass(type(each), module_class)]
    modules = [module for module in modules if "_parameters" in vars(module)]  # Else half built.
    inner = {id(child) for module in modules for child in module.children()}
    wanted = {id(parameter) for parameter in parameters}
    models = [
        (type(module).__name__, _among(wanted, module.named_parameters()))
        for module in modules
        if id(module) not in inner
    ]
    chosen: list[tuple[str, dict[int, str]]] = []
    for title, names in sorted(models, key=lambda model: -len(model[1])):
        if new := {key: name for key, name in names.items() if key in wanted}:
            chosen.append((title, new))
            wanted -= new.keys()
    titles = [title for title, _ in chosen]
    found: dict[int, str] = {}
    for number, (title, names) in enumerate(chosen):
        # Two models, as of a GAN, may use the same names.
        prefix = "" if len(chosen) == 1 else f"{title}{f' {number}' * (titles.count(title) > 1)}."
        found |= {key: prefix + name for key, name in names.items()}
    return [found.get(id(each), f"parameter {number}") for number, each in enumerate(parameters)]


def _among(wanted: set[int], named: Iterable[tuple[str, object]]) -> dict[int, str]:
    return {id(parameter): name for name, parameter in named if id(parameter) in wanted}


_STATES: dict[tuple[str, str], Callable[[Any], State]] = {
    ("torch", "optim.Optimizer"): _of_torch,
    ("paddle", "optimizer.Optimizer"): _of_paddle,
    ("keras", "optimizers.Optimizer"): _of_keras,
    ("flax.nnx", "Optimizer"): _of_flax,
}
