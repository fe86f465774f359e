"""Paddle's training programs, with their backward pass and optimizer."""

import nbviz


def classifier(paddle):
    x = paddle.static.data("image", [-1, 784], "float32")
    label = paddle.static.data("label", [-1, 1], "int64")
    # Named here, since PIR numbers layers across all the programs of a process.
    for at, width in enumerate((512, 256, 128, 64)):
        x = paddle.static.nn.fc(x, width, activation="relu", name=f"fc_{at}")
    loss = paddle.nn.functional.cross_entropy(paddle.static.nn.fc(x, 10, name="fc_4"), label)
    paddle.optimizer.Adam().minimize(loss)


def regression(paddle):
    x, y = paddle.static.data("x", [-1, 13]), paddle.static.data("y", [-1, 1])
    paddle.optimizer.SGD().minimize(paddle.nn.functional.mse_loss(paddle.static.nn.fc(x, 1), y))


RECIPES = {
    "training_legacy": (classifier, True),
    "training_pir": (classifier, False),
    "regression": (regression, True),
}
NAMES = list(RECIPES)


def build(name, paddle, static):
    recipe, is_legacy = RECIPES[name]
    with static(is_legacy) as programs:
        recipe(paddle)
        return nbviz.load(programs.main)
