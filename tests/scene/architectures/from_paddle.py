"""Paddle's training programs, with their backward pass and optimizer."""

import nbviz

IS_LEGACY = {"training_legacy": True, "training_pir": False}
NAMES = list(IS_LEGACY)


def build(name, paddle, static):
    with static(IS_LEGACY[name]) as programs:
        x = paddle.static.data("image", [-1, 784], "float32")
        label = paddle.static.data("label", [-1, 1], "int64")
        for width in (512, 256, 128, 64):
            x = paddle.static.nn.fc(x, width, activation="relu")
        loss = paddle.nn.functional.cross_entropy(paddle.static.nn.fc(x, 10), label)
        paddle.optimizer.Adam().minimize(loss)
        return nbviz.load(programs.main)
