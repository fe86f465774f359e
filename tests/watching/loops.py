"""Small models and training loops, each the same on every run."""

import contextlib
import random

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import nbviz


class Block(nn.Module):
    def __init__(self, width, reentrant=None):
        super().__init__()
        self.fc1, self.act = nn.Linear(width, 2 * width), nn.ReLU(inplace=True)
        self.fc2, self.drop = nn.Linear(2 * width, width), nn.Dropout(0.1)
        self.reentrant = reentrant

    def branch(self, x):
        return self.drop(self.fc2(self.act(self.fc1(x))))

    def forward(self, x):
        if self.reentrant is None or not torch.is_grad_enabled():
            return x + self.branch(x)
        return x + checkpoint(self.branch, x, use_reentrant=self.reentrant)


class Net(nn.Module):
    def __init__(self, width=8, depth=2, reentrant=None):
        super().__init__()
        self.stem, self.norm = nn.Linear(4, width), nn.BatchNorm1d(width)
        self.blocks = nn.ModuleList(Block(width, reentrant) for _ in range(depth))
        self.head = nn.Linear(width, 1)

    def forward(self, x):
        x = self.norm(self.stem(x))
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def seeded(make=Net, *args, **kwargs):
    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)
    return make(*args, **kwargs)


def loss_of(model, device="cpu"):
    x = torch.randn(16, 4, device=device)
    return (model(x).float() - x.sum(1, keepdim=True)).square().mean()


def train(model, optimizer, steps, history=None, device="cpu"):
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(model, device)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
        if history:
            history.record(loss=loss)
    return losses


def watched(steps, model=None, **options):
    model = model or seeded()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    with nbviz.watch(model, optimizer, **options) as history:
        train(model, optimizer, steps, history)
    return history


def assert_undisturbed(loop, make=seeded, optimizer=torch.optim.Adam, **options):
    """`loop(model, optimizer)` gives its losses. Returns the history of the watched run."""

    def run(is_watched):
        model = make()
        own = optimizer(model.parameters(), 0.01)
        watching = nbviz.watch(model, own, **options) if is_watched else contextlib.nullcontext()
        with watching as history:
            losses = loop(model, own)
        states = [torch.get_rng_state()]
        states += torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        tensors = [*losses, *model.state_dict().values(), *states]
        bits = [each.detach().cpu().reshape(-1).view(torch.uint8).tolist() for each in tensors]
        return history, (bits, random.random(), np.random.rand())

    (_, plain), (history, seen) = run(False), run(True)
    assert seen == plain
    return history


def diverge(model, optimizer, history=None, device="cpu", steps=400):
    """Float16 with a rate that warms up too far. Gives the first step with a bad output."""
    scaler = torch.amp.GradScaler(device, init_scale=256.0)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = rate = 1e-3 * 1.06**step
        optimizer.zero_grad()
        with torch.autocast(device, torch.float16):
            loss = loss_of(model, device)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        if history:
            history.record(loss=loss, lr=rate)
        if not loss.isfinite():
            return step
    return None
