"""Steps as an ONNX graph. ONNX Runtime works out its own sizes and `same` padding."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from poolconv import Activation, Conv, Flip

FLOAT = TensorProto.FLOAT
AUTO_PADS = {"same": "SAME_UPPER", "same-lower": "SAME_LOWER", "valid": "VALID"}


def as_batch(image, dtype=np.float32):
    return np.ascontiguousarray(np.moveaxis(image, 2, 0)[None], dtype)


def window_attributes(step):
    padding = step.padding
    pads = {"auto_pad": AUTO_PADS[padding]} if isinstance(padding, str) else {"pads": padding}
    return {"kernel_shape": step.size, "strides": step.stride, "dilations": step.dilation, **pads}


def nodes_for(step, channels):
    """Each node as its operator, its constant inputs and its attributes."""
    if isinstance(step, Activation):
        yield step.function.title(), [], {}
    elif isinstance(step, Flip):
        for axis, reverse in (2, step.mirror.rows), (3, step.mirror.columns):
            if reverse:
                yield "Slice", [np.array([n]) for n in (-1, -(2**62), axis, -1)], {}
        if step.mirror.transpose:
            yield "Transpose", [], {"perm": [0, 1, 3, 2]}
    elif isinstance(step, Conv):
        weights, groups = np.float32(step.kernel.array() / step.kernel.divisor), step.groups
        if weights.ndim == 2:
            weights, groups = np.tile(weights, (channels, 1, 1, 1)), channels
        bias = np.float32(np.broadcast_to(step.bias, len(weights)))
        yield "Conv", [weights, bias], window_attributes(step) | {"group": groups}
    elif step.size is None:
        yield "GlobalMaxPool" if step.method == "max" else "GlobalAveragePool", [], {}
    elif step.method == "max":
        yield "MaxPool", [], window_attributes(step) | {"ceil_mode": step.ceil}
    else:
        rules = {"ceil_mode": step.ceil, "count_include_pad": step.count_padding}
        yield "AveragePool", [], window_attributes(step) | rules


def session_for(steps, batch):
    return session_on(model_for(steps, batch))


def session_of(chain, batch):
    return session_on(model_of(chain, batch))


def model_for(steps, batch):
    nodes, channels = [], batch.shape[1]
    for step in steps:
        nodes += nodes_for(step, channels)
        channels = getattr(step, "channels", None) or channels
    return model_of(nodes, batch)


def model_of(chain, batch):
    nodes, constants, name = [], [], "input"
    for operator, inputs, attributes in chain:
        names = [f"constant{len(constants) + number}" for number in range(len(inputs))]
        constants += map(numpy_helper.from_array, map(np.asarray, inputs), names)
        nodes.append(
            helper.make_node(operator, [name, *names], [f"node{len(nodes)}"], **attributes)
        )
        name = nodes[-1].output[0]
    kind = helper.np_dtype_to_tensor_dtype(batch.dtype)
    source = helper.make_tensor_value_info("input", kind, batch.shape)
    result = helper.make_tensor_value_info(name, kind, None)
    graph = helper.make_graph(nodes, "steps", [source], [result], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)


def session_on(model):
    onnxruntime = pytest.importorskip("onnxruntime")  # It has no wheel for Python 3.15.
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def run(image, steps):
    batch = as_batch(image)
    (result,) = session_for(steps, batch).run(None, {"input": batch})
    return np.moveaxis(result[0], 0, 2)


def run_nodes(image, nodes, dtype=np.float32):
    batch = as_batch(image, dtype)
    (result,) = session_of(nodes, batch).run(None, {"input": batch})
    return np.moveaxis(result[0], 0, 2)
