"""A small language model that keeps its cache inside, as those of ExecuTorch's export_llm do."""

import torch
from torch import nn

SIZE, VOCABULARY, CONTEXT = 32, 128, 64


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(SIZE)
        self.attention = nn.Linear(SIZE, 3 * SIZE)
        self.up = nn.Linear(SIZE, 4 * SIZE)
        self.down = nn.Linear(4 * SIZE, SIZE)
        self.register_buffer("keys", torch.zeros(CONTEXT, SIZE))
        self.register_buffer("values", torch.zeros(CONTEXT, SIZE))

    def forward(self, x, position):
        query, key, value = self.attention(self.norm(x)).chunk(3, dim=-1)
        self.keys.index_copy_(0, position, key)
        self.values.index_copy_(0, position, value)
        scores = (query @ self.keys.T).masked_fill(torch.arange(CONTEXT) > position, -1e9)
        x = x + scores.softmax(-1) @ self.values
        wide = self.up(x).relu()
        return x + self.down(wide)


class Chat(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, SIZE)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(SIZE, VOCABULARY)

    def forward(self, token, position):
        x = self.embed(token)[0]
        for block in self.blocks:
            x = block(x, position)
        return self.head(x)
