"""Prints what a framework draws after each way to seed it. Arguments: its name, and a seed."""

import importlib
import sys

framework = importlib.import_module(sys.argv[1])
seed = int(sys.argv[2])
drawn = []
if sys.argv[1] == "tensorflow":
    framework.random.set_seed(seed)
    drawn.append(framework.random.uniform(()))
    framework.keras.utils.set_random_seed(seed)
    drawn.append(framework.random.uniform(()))
    drawn.append(framework.keras.initializers.RandomUniform()((1,))[0])
elif sys.argv[1] == "torch":
    framework.manual_seed(seed)
    drawn.append(framework.rand(()))
else:
    drawn.append(framework.random.uniform(framework.random.PRNGKey(seed)))
    drawn.append(framework.random.uniform(framework.jit(framework.random.key)(seed)))
print([float(number) for number in drawn])
