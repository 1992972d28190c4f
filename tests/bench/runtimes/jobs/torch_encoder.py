"""One encoder layer in PyTorch."""

import torch
from loop import work

layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True).eval()
tokens = torch.randn(4, 128, 512)
with torch.inference_mode():
    work(lambda: layer(tokens))
