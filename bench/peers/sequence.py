"""Times icsdqn's ARN, GRU and MHA-SConv Q-networks in PyTorch, on one thread.

sequence_test.go runs this as network_test.go runs network.py. The networks
take icsdqn's own weights, so that their scores show them to be the same.
"""

import base64
import json
import sys

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from network import least_seconds, read_stored

WINDOW, HEAD_WIDTHS, LEAST_STEPS = 8, [64, 32, 2], 4


class Weights:
    """Deals out stored weights as layers."""

    def __init__(self, values):
        self.rest = torch.tensor(values)

    def linear(self, inputs, outputs, bias=False):
        size = (inputs + bias) * outputs
        matrix, self.rest = self.rest[:size].view(-1, outputs), self.rest[size:]
        layer = nn.Linear(inputs, outputs, bias)
        layer.weight.data = matrix[:inputs].T.contiguous()
        if bias:
            layer.bias.data = matrix[inputs].clone()
        return layer


class ARN(nn.Module):
    """With the same shortcut as icsdqn's: four square products a step, and not seven."""

    def __init__(self, weights, width, shape):
        super().__init__()
        self.outputs = n = shape["units"]
        self.input = weights.linear(width, n)
        self.hidden, self.query, self.key, self.value = (weights.linear(n, n) for _ in range(4))

    def forward(self, window):
        first, *rest = self.input(window).unbind(1)
        h = self.value(first / 2) + first
        for x in rest:
            g = self.hidden(h)
            gap = g - x
            a = torch.sigmoid((self.query(g) * self.key(gap)).sum(1, keepdim=True) * self.outputs**-0.5)
            h = self.value(torch.addcmul(x, a, gap)) + x
        return h


class GRU(nn.Module):
    """As in the ARN paper. nn.GRU applies the reset gate after the product, and not before."""

    def __init__(self, weights, width, shape):
        super().__init__()
        self.outputs = n = shape["units"]
        self.input = weights.linear(width, 3 * n, bias=True)
        self.gates, self.candidate = weights.linear(n, 2 * n), weights.linear(n, n)

    def forward(self, window):
        n = self.outputs
        gates, candidates = (part.unbind(1) for part in self.input(window).split([2 * n, n], 2))
        h = torch.sigmoid(gates[0][:, n:]) * torch.tanh(candidates[0])
        for gate, candidate in zip(gates[1:], candidates[1:]):
            r, z = torch.sigmoid(self.gates(h) + gate).chunk(2, 1)
            h = torch.lerp(h, torch.tanh(self.candidate(r * h) + candidate), z)
        return h


class BuiltInGRU(nn.Module):
    """PyTorch's own cell: other scores for the same work, so it is only timed."""

    def __init__(self, weights, width, shape):
        super().__init__()
        self.outputs = GRU(weights, width, shape).outputs
        self.cell = nn.GRU(width, self.outputs, batch_first=True)

    def forward(self, window):
        return self.cell(window)[1][0]


class MHASConv(nn.Module):
    def __init__(self, weights, width, shape):
        super().__init__()
        n, taps, steps, layers = shape["units"], shape["kernel"], WINDOW, []
        for _ in range(shape["layers"]):
            filters, convolution = weights.linear(taps * width, n, bias=True), nn.Conv1d(width, n, taps, padding=taps // 2)
            convolution.weight.data = filters.weight.data.view(n, taps, width).transpose(1, 2).contiguous()
            convolution.bias.data = filters.bias.data
            layers, width = layers + [convolution, nn.ReLU()], n
            if steps // 2 >= LEAST_STEPS:
                layers, steps = layers + [nn.MaxPool1d(2)], steps // 2
        self.stack, self.heads, self.outputs = nn.Sequential(*layers), shape["heads"], steps * n
        self.qkv = nn.Parameter(torch.cat([weights.linear(n, n).weight.data for _ in range(3)]))
        self.join = weights.linear(n, n)

    def forward(self, window):
        x = self.stack(window.transpose(1, 2)).transpose(1, 2)
        q, k, v = F.linear(x, self.qkv).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        return (x + self.join(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))).flatten(1)


def networks(job):
    """Yields the ways to write the stored network, the faithful one first."""
    shape, values = read_stored(base64.b64decode(job["Network"]))
    for body in {1: [ARN], 2: [GRU, BuiltInGRU], 3: [MHASConv]}[shape["kind"]]:
        weights = Weights(values)
        layers = [body(weights, shape["inputs"] // WINDOW, shape)]
        for inputs, outputs in zip([layers[0].outputs] + HEAD_WIDTHS, HEAD_WIDTHS):
            layers += [weights.linear(inputs, outputs, bias=True), nn.ReLU()]
        yield nn.Sequential(*layers[:-1])


def score(job, network, windows):
    """Takes the faster of eager mode and a frozen trace."""
    singles = windows[:512].split(1)
    with torch.no_grad():
        traced = torch.jit.freeze(torch.jit.trace(network.eval(), singles[0]))
    with torch.inference_mode():
        return min(least_seconds(job["Runs"], lambda: [way(x) for x in singles]) for way in (network, traced)) / len(singles)


def train(job, network, windows):
    adam = torch.optim.AdamW(network.parameters(), lr=0.002, weight_decay=0.01, fused=True)
    targets = torch.tensor([[-1.0, 1.0] if attack else [1.0, -1.0] for attack in job["Attack"]])
    batches = list(zip(windows.split(job["Batch"]), targets.split(job["Batch"])))

    def descend():
        for step in range(job["Steps"]):
            x, target = batches[step % len(batches)]
            adam.zero_grad()
            F.mse_loss(network(x), target).backward()
            adam.step()

    return least_seconds(job["Runs"], descend) / job["Steps"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    job = json.load(sys.stdin)
    windows = torch.tensor(np.array(job["States"], np.float32)).view(-1, WINDOW, job["Width"] // WINDOW)
    ways = list(networks(job))
    q = ways[0](windows)
    seconds = min({"score": score, "train": train}[sys.argv[1]](job, network, windows) for network in ways)
    json.dump({"Seconds": seconds, "Scores": ((q[:, 1] - q[:, 0]) / 2).tolist()}, sys.stdout)
