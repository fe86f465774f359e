"""Tokens follow the sequence through the ops, and attention equals the eager model's."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from tokenizers import Tokenizer, models
from torch import nn
from torch.nn import functional

import nbviz
from nbviz.analysis.attention import attention_in

WORDS = [f"w{number}" for number in range(40)]
TOKENIZER = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "w0"))
IDS = torch.tensor([[7, 3, 21, 30]])
TOKENS = ("w7", "w3", "w21", "w30")
TABLE = torch.arange(40.0)[:, None].repeat(1, 4)
"""Each element of a row is its id, so that a value tells which token it belongs to."""

MOVES = [
    lambda x: x.transpose(0, -1),
    lambda x: x.permute(*range(1, x.ndim), 0),
    lambda x: x.reshape(-1, 4),
    lambda x: x.reshape(4, -1),
    lambda x: x.reshape(2, -1, 2),
    lambda x: x.unsqueeze(1),
    lambda x: x.flatten(),
    lambda x: x.flip(0),
    lambda x: x.roll(1, -1),
    lambda x: x[None, ..., 1:],
    lambda x: x[..., [1, 0, 3, 2]],
    lambda x: x[::2],
    lambda x: x[-1],
    lambda x: x.chunk(2, -1)[-1],
    lambda x: x.expand(2, *x.shape),
    lambda x: torch.cat([x, x.flip(-1)], -1),
    lambda x: torch.cat([x, x]),
    lambda x: x.sort(0).values,
    lambda x: x.unbind(0)[0],
    lambda x: x.double() + 0,
]


@given(st.lists(st.sampled_from(MOVES), max_size=5))
def test_a_label_is_never_wrong(moves):
    def model(ids):
        x = functional.embedding(ids, TABLE)
        for move in moves:
            try:
                x = move(x)
            except (IndexError, RuntimeError):
                break
        return x

    program = nbviz.trace(model, IDS, tokenizer=TOKENIZER)
    assert program.ops[0].output_vars[0].labels == {1: TOKENS}
    for var in (var for op in program.ops for var in op.output_vars):
        for axis, labels in var.labels.items():
            for label, part in zip(labels, var.read().unbind(axis), strict=True):
                assert (part == WORDS.index(label)).all()


def test_equal_length_is_no_proof():
    def model(ids):
        x = functional.embedding(ids, TABLE)[0]
        return x @ x.T, x.T @ x, x[1:] - x[:-1], x.mean(0), torch.einsum("ab,cb->ca", x, TABLE)

    outputs = nbviz.trace(model, IDS, tokenizer=TOKENIZER).fetches
    assert [dict(var.labels) for var in outputs] == [
        {0: TOKENS, 1: TOKENS},
        {},
        {},
        {},
        {1: TOKENS},
    ]


def test_a_part_in_another_order_leaves_a_concatenation_no_labels():
    def model(ids):
        x = functional.embedding(ids, TABLE)
        return torch.cat([x, x.flip(1)], -1), torch.cat([x, -x], -1)

    outputs = nbviz.trace(model, IDS, tokenizer=TOKENIZER).fetches
    assert [dict(var.labels) for var in outputs] == [{}, {1: TOKENS}]


def tiny(kind, **options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 40, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(kind, **sizes, **options, initializer_range=0.5)
    is_causal = kind != "bert"
    auto = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModel
    return auto.from_config(config).eval()


def probabilities(program, scope):
    return attention_in(program, program[scope])


def eager(model, inputs):
    model.set_attn_implementation("eager")
    with torch.no_grad():
        return model(**inputs, output_attentions=True).attentions


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "scope", "options"),
    [
        ("gpt2", "transformer.h.1", {"scale_attn_by_inverse_layer_idx": True}),
        ("llama", "model.layers.1", {"num_key_value_heads": 2, "intermediate_size": 8}),
        ("bert", "encoder.layer.1.attention", {"intermediate_size": 8}),
    ],
)
@pytest.mark.parametrize("mask", [[[1, 1, 1, 1]] * 2, [[1, 1, 1, 1], [1, 1, 0, 0]]])
def test_fused_attention_equals_eager(kind, scope, options, mask):
    model = tiny(kind, **options)
    inputs = {"input_ids": IDS.repeat(2, 1), "attention_mask": torch.tensor(mask)}
    fused = nbviz.trace(model, kwargs=inputs, tokenizer=TOKENIZER)
    expected = eager(model, inputs)[1]
    spelled_out = nbviz.trace(model, kwargs=inputs, tokenizer=TOKENIZER)
    for program in (fused, spelled_out):
        var = probabilities(program, scope)
        np.testing.assert_allclose(var.read(), expected, atol=1e-5)
        assert var.labels == {2: TOKENS, 3: TOKENS}
        assert ("recomputed" in program.attention(scope)._repr_html_()) == (program is fused)
    with pytest.raises(nbviz.NbvizError, match="several attentions"):
        fused.attention("")


@pytest.mark.parametrize("sizes", [{}, {"kdim": 6, "vdim": 6}])
def test_multihead_attention(sizes):
    torch.manual_seed(0)
    layer = nn.MultiheadAttention(8, 2, **sizes)
    nn.init.normal_(layer.in_proj_bias), nn.init.normal_(layer.out_proj.bias)
    query, key = torch.randn(3, 2, 8), torch.randn(5, 2, sizes.get("kdim", 8))
    masks = {"key_padding_mask": torch.arange(10).view(2, 5) > 7, "attn_mask": torch.eye(3, 5) > 0}
    program = nbviz.trace(layer, (query, key, key), {**masks, "need_weights": False})
    expected = layer(query, key, key, **masks, average_attn_weights=False)[1].detach()
    np.testing.assert_allclose(probabilities(program, "").read(), expected, atol=1e-6)


def test_onnx_attention_with_grouped_heads_and_a_cache():
    shapes = {"q": (1, 2, 16), "k": (1, 2, 8), "v": (1, 2, 8), "pk": (1, 2, 3, 4)}
    options = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1, "qk_matmul_output_mode": 3}
    outputs = ["y", "k2", "v2", "p"]
    node = helper.make_node("Attention", ["q", "k", "v", "", "pk", "pk"], outputs, **options)
    feeds = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]
    graph = helper.make_graph(
        [node], "g", feeds, [*map(helper.make_empty_tensor_value_info, outputs)]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)
    random = np.random.default_rng(0)
    program = nbviz.trace(model, kwargs={n: random.normal(size=s) for n, s in shapes.items()})
    np.testing.assert_allclose(
        probabilities(program, "").read(), program.var("p").read(), atol=1e-6
    )


def test_jax():
    import jax
    import jax.numpy as jnp

    def model(table, ids):
        x = jnp.take(table, ids, axis=0).reshape(1, 4, 2, 2)
        weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", x, x) / 900)
        return jnp.einsum("bhqk,bkhd->bqhd", weights, x), weights

    inputs = jnp.asarray(TABLE.numpy()), jnp.asarray(IDS.numpy())
    program = nbviz.trace(model, inputs, tokenizer=TOKENIZER)
    assert [var.labels for var in program.fetches] == [{1: TOKENS}, {2: TOKENS, 3: TOKENS}]
    assert program.feeds[1].summary.info.note == "As text: “w7 w3 w21 w30”."
    np.testing.assert_allclose(probabilities(program, "").read(), model(*inputs)[1], atol=1e-6)


@pytest.mark.slow
def test_paddle(paddle):
    encoder = paddle.nn.TransformerEncoderLayer(4, 2, 4, dropout=0.0)
    model = paddle.nn.Sequential(paddle.nn.Embedding(40, 4), encoder)
    program = nbviz.trace(model, paddle.to_tensor(IDS.numpy()), tokenizer=TOKENIZER)
    assert program.fetches[0].labels == {1: TOKENS}
    assert probabilities(program, "1").labels == {2: TOKENS, 3: TOKENS}


@pytest.mark.slow
def test_logits_and_the_steps_of_generate():
    model = tiny("gpt2", bos_token_id=0, eos_token_id=None)
    logits = nbviz.trace(model, IDS, tokenizer=TOKENIZER).fetches[0]
    shares = model(IDS).logits[0, -1].softmax(-1)
    top = f"“{WORDS[shares.argmax()]}” {shares.max():.1%}"
    assert logits.summary.info.note.startswith(f"Top tokens at [0, 3] (“w30”): {top}")
    assert list(logits.labels[2]) == WORDS

    options = {"max_new_tokens": 3, "do_sample": False}
    made = [WORDS[id] for id in model.generate(IDS, **options)[0, 4:]]
    program = nbviz.trace(model.generate, IDS, options, tokenizer=TOKENIZER)
    labels = [node.label for node in nbviz.show(program).scene.root.children]
    assert labels[1:4] == [f"step {at} “{word}”" for at, word in enumerate(made, 1)]
    assert program.fetches[0].labels == {1: (*TOKENS, *made)}


def test_without_values_there_are_no_tokens():
    layer = nn.Embedding(40, 4)
    programs = [nbviz.trace(layer, IDS, values=False, tokenizer=each) for each in (TOKENIZER, None)]
    programs.append(nbviz.trace(layer, IDS, tokenizer=TOKENIZER))
    assert len({nbviz.show(program, values=False).to_html() for program in programs}) == 1


def test_a_tokenizer_that_does_not_fit():
    [note] = nbviz.trace(nn.Embedding(32, 4), IDS, tokenizer=TOKENIZER).notes
    assert "no embedding fits the tokenizer's 40 tokens" in note
    with pytest.raises(nbviz.NbvizError, match="tokenizer must have decode"):
        nbviz.trace(nn.Embedding(40, 4), IDS, tokenizer="gpt2")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("repo", "scope"),
    [
        ("openai-community/gpt2", "h.3"),
        ("HuggingFaceTB/SmolLM2-135M", "layers.3"),
        ("google-bert/bert-base-uncased", "encoder.layer.3"),
        ("google-t5/t5-small", "encoder.block.3"),
    ],
)
def test_attention_of_published_models(pretrained, repo, scope):
    tokenizer = pretrained(transformers.AutoTokenizer, repo)
    texts = ["The keys to the cabinet are here", "Hello"][: 2 if tokenizer.pad_token else 1]
    inputs = dict(tokenizer(texts, return_tensors="pt", padding=len(texts) > 1))
    kind = transformers.T5EncoderModel if "t5" in repo else transformers.AutoModel
    program = nbviz.trace(pretrained(kind, repo, dtype="float32"), (), inputs, tokenizer=tokenizer)
    var = probabilities(program, scope)
    model = pretrained(kind, repo, dtype="float32", attn_implementation="eager")
    np.testing.assert_allclose(var.read(), eager(model, inputs)[3], atol=1e-5)
    assert any(label.startswith("cabinet") for label in var.labels[3])
