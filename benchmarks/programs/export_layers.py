"""Writes the `torch-*.mlir` cases beside this file: PyTorch layers, exported and bufferized.

    PYTHONPATH=src python -m benchmarks.programs.export_layers

Needs torch 2.13 and torch-mlir (install it with --no-deps). Weights are arguments, which keeps the
files small. Front ends differ in whether they fuse elementwise ops first, so some cases do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch_mlir import fx

from benchmarks.bufferizing import bufferized


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    dtype: torch.dtype = torch.float32
    content: str = ""


def floats(*shape: int, content: str = "") -> Input:
    return Input(shape, content=content)


def bytes_(*shape: int) -> Input:
    return Input(shape, torch.int8, "[-128:128]")


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """Masked attention: 6 heads of 64 over 100 tokens."""
    return torch.softmax(q @ k.transpose(-1, -2) / 8 + mask, -1) @ v


def softmax(logits: Tensor) -> Tensor:
    """Softmax over a vocabulary of 30,522, for 24 tokens."""
    return torch.softmax(logits, -1)


def conv_block(
    x: Tensor, w: Tensor, mean: Tensor, var: Tensor, gain: Tensor, bias: Tensor
) -> Tensor:
    """A padded 3x3 convolution with batch normalisation, a residual and ReLU."""
    y = functional.batch_norm(functional.conv2d(x, w, padding=1), mean, var, gain, bias)
    return functional.relu(y + x)


def separable_conv(x: Tensor, depthwise: Tensor, pointwise: Tensor) -> Tensor:
    """A MobileNet block: a depthwise convolution of stride 2, ReLU6, then a 1x1 convolution."""
    y = functional.conv2d(x, depthwise, stride=2, padding=1, groups=x.shape[1])
    return functional.conv2d(functional.relu6(y), pointwise)


def max_pool(x: Tensor) -> Tensor:
    """ResNet's first pooling layer: 3x3, stride 2, padded."""
    return functional.max_pool2d(x, 3, 2, 1)


def layer_norm(x: Tensor, residual: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """A residual sum and layer normalisation, 512 tokens of 768."""
    return functional.layer_norm(x + residual, x.shape[-1:], gain, bias)


def group_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """Group normalisation and SiLU, as in a diffusion U-Net."""
    return functional.silu(functional.group_norm(x, 32, gain, bias))


def quantised_matmul(a: Tensor, b: Tensor, scales: Tensor) -> Tensor:
    """An i8 product with a zero point, summed in i32, scaled by channel and rounded to i8."""
    sums = (a.to(torch.int32) - 3) @ b.to(torch.int32)
    return (sums * scales).round().clamp(-128, 127).to(torch.int8)


def feed_forward(x: Tensor, up: Tensor, up_bias: Tensor, down: Tensor, down_bias: Tensor) -> Tensor:
    """Two linear layers around GELU, for 9 tokens."""
    hidden = functional.gelu(functional.linear(x, up, up_bias))
    return functional.linear(hidden, down, down_bias)


def lstm_step(x: Tensor, h: Tensor, c: Tensor, wx: Tensor, wh: Tensor, bias: Tensor) -> Tensor:
    """One step of an LSTM at batch size 1: matrix-vector products and gates."""
    i, f, g, o = (x @ wx + h @ wh + bias).chunk(4, -1)
    return o.sigmoid() * (f.sigmoid() * c + i.sigmoid() * g.tanh()).tanh()


def embedding(ids: Tensor, table: Tensor, positions: Tensor) -> Tensor:
    """Token embeddings are looked up, added to those of the positions and averaged."""
    return (functional.embedding(ids, table) + positions).mean(1)


# The layer, whether upstream fuses it before bufferization, and its inputs.
LAYERS: list[tuple[Callable[..., Tensor], bool, list[Input]]] = [
    (attention, True, [*[floats(6, 100, 64)] * 3, floats(100, 100)]),
    (softmax, False, [floats(24, 30522, content="[-8:8]")]),
    (
        conv_block,
        True,
        [
            floats(1, 32, 28, 28),
            floats(32, 32, 3, 3),
            floats(32),
            floats(32, content="[0.5:2]"),
            floats(32),
            floats(32),
        ],
    ),
    (separable_conv, False, [floats(1, 48, 57, 57), floats(48, 1, 3, 3), floats(96, 48, 1, 1)]),
    (max_pool, False, [floats(1, 64, 112, 112)]),
    (layer_norm, False, [floats(512, 768), floats(512, 768), floats(768), floats(768)]),
    (group_norm, True, [floats(1, 64, 64, 64), floats(64), floats(64)]),
    (
        quantised_matmul,
        True,
        [bytes_(96, 384), bytes_(384, 384), floats(384, content="[0.0001:0.001]")],
    ),
    (
        feed_forward,
        False,
        [floats(9, 384), floats(1536, 384), floats(1536), floats(384, 1536), floats(384)],
    ),
    (
        lstm_step,
        True,
        [*[floats(1, 512)] * 3, *[floats(512, 2048, content="[-0.1:0.1]")] * 2, floats(2048)],
    ),
    (
        embedding,
        True,
        [Input((32, 128), torch.int64, "[0:8000]"), floats(8000, 384), floats(128, 384)],
    ),
]


def case(layer: Callable[..., Tensor], fuse: bool, inputs: list[Input]) -> str:
    class Layer(torch.nn.Module):
        def forward(self, *arguments: Tensor) -> Tensor:
            return layer(*arguments)

    examples = [torch.zeros(each.shape, dtype=each.dtype) for each in inputs]
    module = fx.export_and_import(
        Layer(), *examples, output_type="linalg-on-tensors", func_name="kernel"
    )
    tokens = " ".join(f"_{each.content}" for each in [*inputs, Input(())])
    header = [layer.__doc__, "Written by export_layers.py.", f"ARGS: {tokens}", f"BENCH: {tokens}"]
    return "".join(f"// {line}\n" for line in header) + bufferized(str(module), fuse=fuse)


if __name__ == "__main__":
    for layer, fuse, inputs in LAYERS:
        path = Path(__file__).with_name(f"torch-{layer.__name__.replace('_', '-')}.mlir")
        path.write_text(case(layer, fuse, inputs))
