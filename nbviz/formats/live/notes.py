"""What several readers tell the user."""

from nbviz.ir import Shareable

NOT_RUN = Shareable(
    "These are the modules in the order they were declared. To see the data flow, pass "
    "example inputs: nbviz.show(model, (x,))"
)
UNSEEN = Shareable(
    "Some tensors were made or changed where a trace cannot see, such as in another thread. "
    "Those ops are missing, and their results are drawn as constants."
)
