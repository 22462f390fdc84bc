"""Small ONNX models, and ONNX Runtime's answers for them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(3)


def node(op, inputs, outputs="y", **attributes):
    """Names are separated by commas, and an empty one is left out."""
    return helper.make_node(
        op, inputs.split(",") if inputs else [], outputs.split(","), **attributes
    )


def model(nodes, inputs, outputs="y", weights=None, opset=21):
    """``inputs`` maps each name to an example array, or to a dtype and a list of dimensions."""

    def info(name, given):
        dtype, shape = given if isinstance(given, tuple) else (given.dtype, given.shape)
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
        )

    graph = helper.make_graph(
        nodes,
        "model",
        [info(*it) for it in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split(",") if name],
        [numpy_helper.from_array(np.asarray(it), name) for name, it in (weights or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def by_onnx_runtime(model, inputs):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source).run(None, inputs)


class Network:
    """Builds an image classifier with random weights, layer by layer."""

    def __init__(self):
        self.nodes, self.weights, self.random = [], {}, np.random.default_rng(0)

    def add(self, op, *inputs, **attributes):
        names = [it if isinstance(it, str) else self.weight(it) for it in inputs]
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name=name, **attributes))
        return name

    def weight(self, array):
        self.weights[f"w{len(self.weights)}"] = np.asarray(array, np.float32)
        return f"w{len(self.weights) - 1}"

    def normal(self, *shape):
        return self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def conv(self, x, inputs, outputs, size, stride=1, group=1):
        filters = self.normal(outputs, inputs // group, size, size)
        y = self.add("Conv", x, filters, strides=[stride] * 2, pads=[size // 2] * 4, group=group)
        gain, variance = self.random.uniform(0.5, 1.5, (2, outputs))
        return self.add("BatchNormalization", y, gain, *self.normal(2, outputs), variance)

    def classifier(self, x, channels, image):
        pooled = self.add("Flatten", self.add("GlobalAveragePool", x))
        y = self.add("Gemm", pooled, self.normal(100, channels), self.normal(100), transB=1)
        return model(self.nodes, {"image": image}, y, self.weights)


def resnet(image, width):
    """ResNet-18, with ``width`` channels in its first stage."""
    net, channels = Network(), width
    x = net.add("Relu", net.conv("image", 3, width, 7, 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in range(8):
        outputs = width << block // 2
        stride = 1 if outputs == channels else 2
        y = net.conv(
            net.add("Relu", net.conv(x, channels, outputs, 3, stride)), outputs, outputs, 3
        )
        shortcut = x if stride == 1 else net.conv(x, channels, outputs, 1, stride)
        x, channels = net.add("Relu", net.add("Add", y, shortcut)), outputs
    return net.classifier(x, channels, image)


def mobilenet(image, width):
    """Inverted residual blocks, with depthwise filters and squeeze-and-excitation."""
    net, channels = Network(), width
    x = net.add("HardSwish", net.conv("image", 3, width, 3, 2))
    for factor, size, stride in [(1, 3, 1), (2, 3, 2), (2, 5, 1), (3, 5, 2), (3, 3, 1), (6, 3, 2)]:
        outputs, wide = width * factor, channels * 4
        y = net.add("Clip", net.conv(x, channels, wide, 1), 0, 6)
        y = net.add("Clip", net.conv(y, wide, wide, size, stride, group=wide), 0, 6)
        gate = net.add("HardSigmoid", net.conv(net.add("GlobalAveragePool", y), wide, wide, 1))
        y = net.conv(net.add("Mul", y, gate), wide, outputs, 1)
        x, channels = net.add("Add", x, y) if outputs == channels else y, outputs
    return net.classifier(x, channels, image)
