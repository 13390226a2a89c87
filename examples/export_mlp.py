"""Print a small PyTorch model as linalg on tensors. Needs torch and torch-mlir.

python examples/export_mlp.py > examples/mlp.mlir
"""

import torch
from torch_mlir import fx

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4))
print(fx.export_and_import(model.eval(), torch.zeros(8, 16), output_type="linalg-on-tensors"))
