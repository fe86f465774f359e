"""PyTorch models at their published sizes. They are on `meta`, so no weight is ever made."""

import torch
import transformers
from torch import nn

import nbviz


def words(length=16):
    return {"input_ids": torch.zeros(1, length, dtype=torch.long)}


def padded_words():
    return words() | {"attention_mask": torch.tensor([[1] * 12 + [0] * 4])}


def pixels():
    return {"pixel_values": torch.zeros(1, 3, 224, 224)}


def answer():
    return {"decoder_input_ids": words(4)["input_ids"]}


TRANSFORMERS = {
    "bert": ("BertModel", {}, padded_words()),
    "gpt2": ("GPT2LMHeadModel", {}, words()),
    "opt": ("OPTModel", {}, padded_words()),
    "llama": ("LlamaForCausalLM", {"num_hidden_layers": 16}, padded_words()),
    "gemma3": ("Gemma3TextModel", {"num_hidden_layers": 12}, padded_words()),
    "mixtral": ("MixtralModel", {"num_hidden_layers": 8, "dtype": "bfloat16"}, words()),
    "mamba": ("MambaModel", {"num_hidden_layers": 8}, words(8)),
    "t5": ("T5ForConditionalGeneration", {}, padded_words() | answer()),
    "whisper": ("WhisperModel", {}, {"input_features": torch.zeros(1, 80, 3000)} | answer()),
    "wav2vec2": ("Wav2Vec2Model", {}, {"input_values": torch.zeros(1, 16000)}),
    "vit": ("ViTForImageClassification", {}, pixels()),
    "swin": ("SwinModel", {}, pixels()),
    "clip": ("CLIPModel", {}, words() | pixels()),
    "resnet": ("ResNetForImageClassification", {}, pixels()),
    "convnext": ("ConvNextModel", {}, pixels()),
    "mobilenet_v2": ("MobileNetV2Model", {}, pixels()),
}


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def block(a, b):
            first = nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU()
            return nn.Sequential(
                *first, nn.Conv2d(b, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU()
            )

        widths = (64, 128, 256, 512)
        self.stem = block(3, 64)
        self.down = nn.ModuleList(block(c, 2 * c) for c in widths)
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * c, c, 2, 2) for c in widths[::-1])
        self.up = nn.ModuleList(block(2 * c, c) for c in widths[::-1])
        self.head = nn.Conv2d(64, 2, 1)

    def forward(self, pixel_values):
        skips = [self.stem(pixel_values)]
        for block in self.down:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for widen, block in zip(self.widen, self.up, strict=True):
            x = block(torch.cat([widen(x), skips.pop()], 1))
        return self.head(x)


OTHERS = {"unet": (UNet, pixels())}
NAMES = [*TRANSFORMERS, *OTHERS]


def build(name):
    with torch.device("meta"):
        if name in OTHERS:
            kind, inputs = OTHERS[name]
            model = kind()
        else:
            class_name, options, inputs = TRANSFORMERS[name]
            kind = getattr(transformers, class_name)
            config = kind.config_class(**options)
            model = kind(config).to("meta", config.dtype)
    with torch.no_grad():
        return nbviz.trace(model.eval(), (), inputs, values=False)
