"""Which of TensorFlow's op types do a step's own work."""

from __future__ import annotations

import re

_NOT_WORK = re.compile(
    # They run other ops, or steer them.
    r"__inference_.*|__forward_.*|.*PartitionedCall|(Stateless)?(If|While|Case)|RemoteCall|_?Xla.*"
    r"|Switch|_SwitchN|Merge|Enter|Exit|NextIteration|LoopCond|NoOp|Assert"
    # They hand a tensor on.
    r"|_?(Host)?(Send|Recv)|_(Device)?(Arg|Retval)|Identity.?|StopGradient|PreventGradient"
    r"|(_Eager|Host)?Const|Placeholder.*|FakeParam|VarHandleOp|(Read|Assign)VariableOp"
    r"|_ReadVariablesOp|VariableShape|DestroyResourceOp|DisableCopyOnRead|.*Tensor(List|Array).*"
    # They read or change a shape.
    r"|ShapeN?|Size|Rank|Reshape|Squeeze|ExpandDims|EnsureShape|Broadcast(Gradient)?Args"
    r"|ConcatOffset|DataFormat(VecPermute|DimMap)"
    # They feed the step, or log it.
    r"|.*(Iterator|Dataset|Optional|Summary).*|Print.*"
)


def is_work(op_type: str) -> bool:
    return not _NOT_WORK.fullmatch(op_type)
