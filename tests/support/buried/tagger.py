"""An unmodified PyTorch script: a transformer of 40-odd layers with a padding mask, in bf16."""

import torch
import torch.nn.functional as F
from torch import nn

WIDTH, HEADS, LENGTH = 64, 2, 256


class AcmeBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.acme_norm = nn.LayerNorm(WIDTH)
        self.acme_qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.acme_out = nn.Linear(WIDTH, WIDTH)
        self.acme_mlp = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 128),
            nn.GELU(),
            nn.Linear(128, WIDTH),
            nn.Dropout(0.1),
        )

    def forward(self, x, mask):
        q, k, v = (
            self.acme_qkv(self.acme_norm(x))
            .view(len(x), LENGTH, 3, HEADS, -1)
            .permute(2, 0, 3, 1, 4)
        )
        y = F.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        x = x + self.acme_out(y.transpose(1, 2).reshape(x.shape))
        return x + self.acme_mlp(x)


class AcmeTagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.acme_words = nn.Embedding(1000, WIDTH)
        self.acme_blocks = nn.ModuleList(AcmeBlock() for _ in range(4))
        self.acme_head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 12))

    def forward(self, words):
        mask = (words > 0)[:, None, None, :]
        x = self.acme_words(words)
        for block in self.acme_blocks:
            x = block(x, mask)
        return self.acme_head(x)


net = AcmeTagger()
optimizer = torch.optim.AdamW(net.parameters(), lr=1e-4, weight_decay=0.05)
for _ in range(2000):
    words = torch.randint(1000, (4, LENGTH))
    with torch.autocast("cpu", dtype=torch.bfloat16):
        loss = F.cross_entropy(net(words).flatten(0, 1), (words % 12).flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
