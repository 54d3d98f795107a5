"""Times icsdqn's Q-network in ONNX Runtime or PyTorch, on one thread.

network_test.go runs this with a job as JSON on standard input. The answer, as
JSON on standard output, holds the least CPU time that one record or step took
over several runs, and results by which to check that the work was the same.
"""

import base64
import json
import sys
import time

import numpy as np

WIDTHS = [64, 128, 64, 32, 16, 2]


def least_seconds(runs, work):
    def timed():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(timed() for _ in range(runs))


def read_stored(stored):
    """Returns the shape and the weights that Network.MarshalBinary wrote."""
    fields = "version kind units layers kernel heads inputs outputs knots steps".split()
    shape = dict(zip(fields, np.frombuffer(stored, "<u4", len(fields)).tolist()))
    return shape, np.frombuffer(stored, "<f4", offset=4 * len(fields))


def onnx_model(stored, inputs, batch):
    """Rebuilds a network from what Network.MarshalBinary wrote."""
    from onnx import TensorProto, helper, numpy_helper

    def matrix(name, columns):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, columns])

    _, rest = read_stored(stored)
    state, x, nodes, constants = matrix("state", inputs), "state", [], []
    for i, outputs in enumerate(WIDTHS):
        layer, rest = np.split(rest, [(inputs + 1) * outputs])
        layer = layer.reshape(-1, outputs)
        constants += [numpy_helper.from_array(layer[:-1], f"w{i}"), numpy_helper.from_array(layer[-1], f"b{i}")]
        last = i == len(WIDTHS) - 1
        nodes.append(helper.make_node("Gemm", [x, f"w{i}", f"b{i}"], ["q" if last else f"z{i}"]))
        if not last:
            nodes.append(helper.make_node("Relu", [f"z{i}"], [f"y{i}"]))
        x, inputs = f"y{i}", outputs
    graph = helper.make_graph(nodes, "dqn", [state], [matrix("q", 2)], constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def score(job, states):
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    model = onnx_model(base64.b64decode(job["Network"]), job["Width"], job["Batch"])
    session = ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])

    # Buffers are bound beforehand, which leaves Python the least to do.
    batches = states.reshape(-1, job["Batch"], job["Width"])
    q = np.zeros((len(batches), job["Batch"], 2), np.float32)
    bindings = [session.io_binding() for _ in batches]
    for binding, batch, out in zip(bindings, batches, q):
        binding.bind_cpu_input("state", batch)
        binding.bind_output("q", "cpu", 0, np.float32, out.shape, out.ctypes.data)
    feeds = [{"state": batch} for batch in batches]

    def bound():
        for binding in bindings:
            session.run_with_iobinding(binding)

    def plain():
        for feed in feeds:
            session.run(["q"], feed)

    seconds = min(least_seconds(job["Runs"], work) for work in (bound, plain))
    return {"Seconds": seconds / len(states), "Scores": ((q[..., 1] - q[..., 0]) / 2).ravel().tolist()}


def train(job, states):
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    layers = []
    for inputs, outputs in zip([job["Width"]] + WIDTHS, WIDTHS):
        layers += [torch.nn.Linear(inputs, outputs), torch.nn.ReLU(inplace=True)]
    network = torch.nn.Sequential(*layers[:-1])
    adam = torch.optim.AdamW(network.parameters(), lr=0.002, weight_decay=0.01, fused=True)

    # Batches are cut beforehand: the peer neither acts nor samples.
    states = torch.tensor(states)
    targets = torch.tensor([[-1.0, 1.0] if attack else [1.0, -1.0] for attack in job["Attack"]])
    batches = list(zip(states.split(job["Batch"]), targets.split(job["Batch"])))

    def descend():
        for step in range(job["Steps"]):
            x, target = batches[step % len(batches)]
            adam.zero_grad()
            torch.nn.functional.mse_loss(network(x), target).backward()
            adam.step()

    seconds = least_seconds(job["Runs"], descend)
    q = network(states)
    return {"Seconds": seconds / job["Steps"], "Scores": ((q[:, 1] - q[:, 0]) / 2).tolist()}


if __name__ == "__main__":
    job = json.load(sys.stdin)
    states = np.array(job["States"], np.float32).reshape(-1, job["Width"])
    json.dump({"score": score, "train": train}[sys.argv[1]](job, states), sys.stdout)
