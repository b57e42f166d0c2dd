"""TensorFlow 1.15's automatic mixed precision, which rewrites the graph for a GPU."""

import numpy as np
import tensorflow as tf


def make_step(precision):
    graph = tf.Graph()
    with graph.as_default():
        batch = tf.constant(np.random.rand(32, 256).astype("float32"))
        hidden = tf.layers.dense(batch, 256, tf.nn.relu)
        loss = tf.reduce_mean(tf.square(tf.layers.dense(hidden, 8)))
        optimizer = tf.train.GradientDescentOptimizer(1e-4)
        # The switch is global, and each session reads it as it is made.
        if precision == "fp16":
            optimizer = tf.train.experimental.enable_mixed_precision_graph_rewrite(optimizer)
        else:
            tf.train.experimental.disable_mixed_precision_graph_rewrite()
        update = optimizer.minimize(loss)
        session = tf.Session()
        session.run(tf.global_variables_initializer())
    return lambda: session.run([loss, update])[0]
