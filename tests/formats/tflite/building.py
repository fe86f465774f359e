"""Small models, written with LiteRT's own classes for the schema."""

import flatbuffers
import numpy as np
import pytest

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
litert = pytest.importorskip("ai_edge_litert.interpreter")


def made(table, **fields):
    record = getattr(schema, f"{table}T")()
    assert vars(record).keys() >= fields.keys()
    vars(record).update(fields)
    return record


def affine(scale, zero_point, axis=0):
    return made(
        "QuantizationParameters", scale=scale, zeroPoint=zero_point, quantizedDimension=axis
    )


class Builder:
    def __init__(self):
        self.model = made(
            "Model", version=3, operatorCodes=[], subgraphs=[], buffers=[made("Buffer")]
        )
        self.subgraph()

    def subgraph(self):
        self.graph = made("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.graph)

    def tensor(self, name, shape, dtype="float32", data=None, **fields):
        if data is not None:
            fields["buffer"] = len(self.model.buffers)
            raw = np.frombuffer(data if isinstance(data, bytes) else data.tobytes(), np.uint8)
            self.model.buffers.append(made("Buffer", data=raw))
        kind = getattr(schema.TensorType, dtype.upper())
        self.graph.tensors.append(made("Tensor", name=name, shape=list(shape), type=kind, **fields))
        return len(self.graph.tensors) - 1

    def feed(self, *args, **fields):
        self.graph.inputs.append(self.tensor(*args, **fields))
        return self.graph.inputs[-1]

    def op(self, name, inputs, output, options=None, **fields):
        """Its output becomes the subgraph's."""
        number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code = made("OperatorCode", deprecatedBuiltinCode=min(number, 127), builtinCode=number)
        code.customCode = name if number == schema.BuiltinOperator.CUSTOM else None
        fields |= {"opcodeIndex": len(self.model.operatorCodes), "builtinOptions": options}
        if options is not None:
            fields["builtinOptionsType"] = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
        self.model.operatorCodes.append(code)
        self.graph.operators.append(made("Operator", inputs=inputs, outputs=[output], **fields))
        self.graph.outputs = [output]
        return output

    def save(self, folder):
        return save(self.model, folder / "model.tflite")


def unpacked(path):
    return schema.ModelT.InitFromPackedBuf(bytearray(path.read_bytes()), 0)


def save(model, path):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def interpreter(path, *feeds, delegates=False):
    """After a plain run."""
    kinds = litert.OpResolverType
    resolver = kinds.AUTO if delegates else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runner = litert.Interpreter(str(path), experimental_op_resolver_type=resolver)
    runner.allocate_tensors()
    for details, array in zip(runner.get_input_details(), feeds, strict=True):
        runner.set_tensor(details["index"], array)
    runner.invoke()
    return runner


def results(path, *feeds, **options):
    runner = interpreter(path, *feeds, **options)
    return [runner.get_tensor(details["index"]) for details in runner.get_output_details()]
