"""PyTorch: eager calls, modules, `torch.fx` and `torch.export` graphs, and autograd graphs."""

from nbviz.formats.format import Framework

FRAMEWORK = Framework("torch", "nbviz.formats.torch.reader", oldest=(2, 5))
