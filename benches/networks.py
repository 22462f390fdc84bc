"""Whole models as ONNX graphs. Their weights are zeros, since a cost doesn't depend on data."""

import numpy as np
from onnx import helper, numpy_helper


class Network:
    def __init__(self):
        self.nodes, self.weights = [], []

    def add(self, op, *inputs, **attributes):
        names = [it if isinstance(it, str) else self.constant(it) for it in inputs]
        name = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name=name, **attributes))
        return name

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape):
        """Its first element is its number, so that no two weights are one to the compiler."""
        array = np.zeros(shape, np.float16)
        array.flat[0] = len(self.weights)
        return self.constant(array)

    def dense(self, x, inputs, outputs):
        product = self.add("MatMul", x, self.weight(inputs, outputs))
        return self.add("Add", product, self.weight(outputs))

    def conv(self, x, inputs, outputs, size, stride=1):
        """With its batch normalisation folded in, as exporters leave it."""
        filters, bias = self.weight(outputs, inputs, size, size), self.weight(outputs)
        return self.add("Conv", x, filters, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    def model(self, shape, output):
        dtype = helper.np_dtype_to_tensor_dtype(np.dtype(np.float16))
        inputs = [helper.make_tensor_value_info("x", dtype, shape)]
        outputs = [helper.make_empty_tensor_value_info(output)]
        graph = helper.make_graph(self.nodes, "network", inputs, outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def transformer(layers, width, batch, length):
    """BERT's encoder, in f16. BERT-base has 12 layers of width 768."""
    net, x, heads = Network(), "x", width // 64

    def split_heads(y, order):
        y = net.add("Reshape", y, np.int64([batch, length, heads, 64]))
        return net.add("Transpose", y, perm=order)

    def normalised(y, residual):
        y = net.add("Add", y, residual)
        return net.add("LayerNormalization", y, net.weight(width), net.weight(width))

    for _ in range(layers):
        q, k, v = (net.dense(x, width, width) for _ in range(3))
        scores = net.add("MatMul", split_heads(q, [0, 2, 1, 3]), split_heads(k, [0, 2, 3, 1]))
        shares = net.add("Softmax", net.add("Mul", scores, np.float16(1 / 8)))
        mixed = net.add("MatMul", shares, split_heads(v, [0, 2, 1, 3]))
        mixed = net.add("Transpose", mixed, perm=[0, 2, 1, 3])
        mixed = net.add("Reshape", mixed, np.int64([batch, length, width]))
        x = normalised(net.dense(mixed, width, width), x)
        hidden = net.add("Gelu", net.dense(x, width, 4 * width))
        x = normalised(net.dense(hidden, 4 * width, width), x)
    return net.model([batch, length, width], x)


def resnet50(batch):
    """In f16."""
    net, channels = Network(), 64
    x = net.add("Relu", net.conv("x", 3, channels, 7, 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate([3, 4, 6, 3]):
        width = 64 << stage
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            y = net.add("Relu", net.conv(x, channels, width, 1))
            y = net.add("Relu", net.conv(y, width, width, 3, stride))
            y = net.conv(y, width, 4 * width, 1)
            shortcut = x if block else net.conv(x, channels, 4 * width, 1, stride)
            x, channels = net.add("Relu", net.add("Add", y, shortcut)), 4 * width
    pooled = net.add("Flatten", net.add("GlobalAveragePool", x))
    return net.model([batch, 3, 224, 224], net.dense(pooled, channels, 1000))
