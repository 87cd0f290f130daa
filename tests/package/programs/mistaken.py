"""Each commented line is a mistake that a type checker must find, with its error code."""

import torch
import torch.nn.functional as F
import torch.quantization  # import-not-found

x = torch.zeros(2, 3)
torch.zeroes(2)  # attr-defined
x.trasnpose(0, 1)  # attr-defined
x.require_grad = True  # attr-defined
x.shape = torch.Size([6])  # misc
x.sum(dims=0)  # call-arg
x.max(1).mean()  # attr-defined
x.grad.zero_()  # union-attr
torch.zeros(2.5)  # call-overload
torch.ones(2, dtype="float32")  # call-overload
torch.cat(x, x)  # arg-type
torch.nansum(x, keepdims_=True)  # call-arg
torch.nn.Linear(3)  # call-arg
F.relu([1.0])  # arg-type
text = x + "1"  # operator
count: int = x.sum()  # assignment
a, b, c = x.sort()  # misc
