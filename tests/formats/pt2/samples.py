import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 8)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).chunk(3, -1)
        return x + self.out(nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True))


class Net(nn.Module):
    """Tied weights, views, a constant, a branch, and sizes that are computed."""

    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(11, 8), nn.Linear(8, 11, bias=False)
        self.head.weight = self.embed.weight
        self.blocks = nn.ModuleList([Block(), Block()])
        self.register_buffer("turned", torch.randn(8, 6).t())
        self.register_buffer("part", torch.randn(9).bfloat16()[1:], persistent=False)
        self.gain = torch.arange(8.0)

    def forward(self, ids):
        x = self.embed(ids) + self.part.float() + self.turned[0]
        for block in self.blocks:
            x = block(x)
        x = torch.cond(x.sum() > 0, lambda a: a.sin(), lambda a: a * self.gain, (x,))
        logits = self.head(x).reshape(ids.shape[0] * ids.shape[1], -1)
        return logits.masked_fill(logits > 0, float("-inf")), torch.cat([x, x], 1)[:, 1:]


def exported_net():
    torch.manual_seed(0)
    sizes = {0: torch.export.Dim("batch", max=64), 1: torch.export.Dim("length", min=3, max=60)}
    return torch.export.export(Net().eval(), (torch.randint(11, (2, 5)),), dynamic_shapes=(sizes,))


def exported_cnn():
    torch.manual_seed(0)
    stem = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
    model = nn.Sequential(stem, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 2)).eval()
    model = model.to(memory_format=torch.channels_last)
    return torch.export.export(model, (torch.randn(1, 3, 8, 8),))
