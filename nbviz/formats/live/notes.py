"""What several readers tell the user."""

from nbviz.ir import Shareable

NOT_RUN = Shareable(
    "These are the modules in the order they were declared. To see the data flow, pass "
    "example inputs: nbviz.show(model, (x,))"
)
