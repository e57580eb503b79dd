"""Train a PyTorch character model on an unpacked `lm` dataset, and let it go on from a prompt.

python -m examples.character_model DATASET "ROMEO"
"""

import argparse
from collections.abc import Sequence

import torch
from torch import nn

from beam_pipeline import Dataset, open_dataset


class CharacterModel(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.embed, self.recur = nn.Embedding(size, width), nn.GRU(width, width, batch_first=True)
        self.predict = nn.Linear(width, size)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.predict(self.recur(self.embed(ids))[0])


def train(data: Dataset, *, epochs: int, width: int) -> CharacterModel:
    tokenizer = data.manifest["tokenizers"]["text"]
    model = CharacterModel(tokenizer["size"], width)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for epoch in range(epochs):
        losses = []
        for x, y in data.torch("train", 32, shuffle=True, epoch=epoch, bucket=True):
            loss = nn.functional.cross_entropy(model(x).transpose(1, 2), y, ignore_index=tokenizer["pad"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1}: train loss {sum(losses) / len(losses):.3f}", flush=True)
    return model


@torch.no_grad()
def go_on(model: CharacterModel, data: Dataset, prompt: str) -> str:
    ids, _ = data.encode([prompt])
    while ids.shape[1] < 200 and ids[0, -1] != data.manifest["tokenizers"]["text"]["end"]:
        ids = torch.cat([ids, torch.multinomial((model(ids)[:, -1] / 0.7).softmax(dim=1), 1)], dim=1)
    return data.decode(ids[0])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("prompt")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--width", type=int, default=128)
    flags = parser.parse_args(arguments)
    torch.manual_seed(0)
    data = open_dataset(flags.dataset)
    print(go_on(train(data, epochs=flags.epochs, width=flags.width), data, flags.prompt))


if __name__ == "__main__":
    main()
