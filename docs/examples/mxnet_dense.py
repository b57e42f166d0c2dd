"""MXNet 1.9: the network and its data are cast, and the optimizer keeps fp32 copies."""

import mxnet as mx


def make_step(precision):
    dtype = {"fp32": "float32", "fp16": "float16"}[precision]
    place = mx.gpu() if mx.context.num_gpus() else mx.cpu()
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Dense(256, "relu"), mx.gluon.nn.Dense(8))
    net.cast(dtype)
    net.initialize(ctx=place)
    net.hybridize()
    settings = {"learning_rate": 1e-4, "multi_precision": True}
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", settings)
    batch = mx.nd.random.uniform(shape=(32, 256), ctx=place).astype(dtype)

    def step():
        with mx.autograd.record():
            loss = net(batch).astype("float32").square().mean()
        loss.backward()
        trainer.step(1)
        mx.nd.waitall()  # envmatrix can wait only for the frameworks that it knows
        return float(loss.asscalar())

    return step
