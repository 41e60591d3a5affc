"""Drawing tokens from a readout's scores, for a closed loop that feeds back what it drew."""

from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor

from reservoir_torch.kernels import Rule, reference
from reservoir_torch.support import checks


@final
class Head:
    """One choice among `size` consecutive outputs.

    Args:
        embedding: (size, E), what each token feeds back. Heads' embeddings are added. Without
            one, a token feeds back as a one-hot output.
        power: chances are scores clipped at zero, to this power (1 by default). If no score is
            positive, the highest wins.
        temperature: instead of a power, chances are exp(score / temperature); 0 is argmax.
        rest: a token that silences the later heads: they give -1 and feed nothing back. The
            first head's is also what the loop is fed before its first draw.
    """

    def __init__(
        self,
        size: int,
        embedding: Tensor | None = None,
        *,
        power: float | None = None,
        temperature: float | None = None,
        rest: int | None = None,
    ) -> None:
        self.size = checks.integer("size", size, 1)
        self.rest = None if rest is None else checks.integer("rest", rest, 0, size - 1)
        if embedding is not None:
            embedding = checks.finite("embedding", checks.tensor("embedding", embedding).detach())
            if embedding.dim() != 2 or len(embedding) != size:
                raise ValueError(f"embedding must be ({size}, width), got {tuple(embedding.shape)}")
        self.embedding = embedding
        if temperature is None:
            power = checks.number("power", 1 if power is None else power, low=1e-6)
            self.rule = Rule.POWER
            self.sharpness = power
        elif power is not None:
            raise ValueError("a head takes a power or a temperature, not both")
        elif checks.number("temperature", temperature, low=0) < 1e-30:
            self.rule = Rule.ARGMAX
            self.sharpness = 0.0
        else:
            self.rule = Rule.SOFTMAX
            self.sharpness = 1 / float(temperature)


@final
class Sampler:
    """Heads that together cover a readout's outputs, in order."""

    def __init__(self, heads: Sequence[Head]) -> None:
        if not isinstance(heads, Sequence) or not heads or not all(type(h) is Head for h in heads):
            raise ValueError("a sampler needs a list of one or more Head objects")
        self.heads = tuple(heads)
        self.size = sum(head.size for head in heads)
        tables = [head.embedding for head in heads if head.embedding is not None]
        if len(tables) not in (0, len(heads)) or len({table.shape[1] for table in tables}) > 1:
            raise ValueError("either no head has an embedding, or all have one of the same width")
        self.embeddings = torch.cat(tables) if tables else None

    def probabilities(self, scores: Tensor) -> list[Tensor]:
        """For scores (..., outputs), the chances (..., head size) that each head draws with."""
        if scores.shape[-1] != self.size:
            raise ValueError(f"the heads cover {self.size} outputs, got {scores.shape[-1]}")
        parts = zip(self.heads, scores.split([head.size for head in self.heads], -1), strict=True)
        chances = [reference.chances(part, head.rule, head.sharpness) for head, part in parts]
        return [part / part.sum(-1, keepdim=True) for part in chances]
