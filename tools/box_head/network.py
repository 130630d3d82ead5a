"""The box head: from frozen tokens, each patch predicts the box of the thing that it lies on, and how good that is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from novelty_perception.models.dinov2_graph import DETAIL_BLOCKS, DIM

WIDTH, KEY = 64, 32


class Gather(nn.Module):
    """Each patch attends to those of its own object, and reads off where they lie and how far they spread.

    Geometry from likeness is what carries over to kinds of object that training never showed.
    """

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.query_key_value = nn.Linear(WIDTH, 3 * KEY + 2)
        self.out = nn.Linear(KEY + 7, WIDTH)

    def forward(self, x: Tensor, look: Tensor, places: Tensor) -> Tensor:
        """x (n, WIDTH); look (n, d), unit vectors; places (n, 2), in patches from the image's centre."""
        query, key, value, closeness, likeness = self.query_key_value(self.norm(x)).split([KEY, KEY, KEY, 1, 1], dim=1)
        closeness, likeness = (closeness - 4).exp(), 8 * functional.softplus(likeness + 1)
        squares = places * places
        # -closeness * distance**2 is written as part of the dot product, which keeps this to one attention.
        query = torch.cat([query * KEY**-0.5, likeness * look, 2 * closeness * places, -closeness], dim=1)
        key = torch.cat([key, look, places, squares.sum(1, keepdim=True)], dim=1)
        mixed = torch.softmax(query @ key.T, dim=1) @ torch.cat([value, places, squares], dim=1)
        value, mean, mean_square = mixed.split([KEY, 2, 2], dim=1)
        offset, spread = mean - places, ((mean_square - mean * mean).clamp(min=0) + 0.1).sqrt()
        return x + self.out(torch.cat([value, offset / 3, offset / spread, spread.log(), closeness.log() / 3], dim=1))


class Local(nn.Module):
    """Each patch looks at its eight neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.conv = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, rows: int, cols: int) -> Tensor:
        grid = self.norm(x).reshape(1, rows, cols, WIDTH).permute(0, 3, 1, 2)
        return x + self.out(functional.gelu(self.conv(grid).permute(0, 2, 3, 1).reshape(-1, WIDTH)))


class BoxHead(nn.Module):
    def __init__(self, mean: Tensor, spread: Tensor, axes: Tensor) -> None:
        """`mean` and `spread` (1152,) standardise the tokens; `axes` (384, d) are the last block's main directions."""
        super().__init__()
        self.register_buffer('mean', mean)
        self.register_buffer('spread', spread)
        self.register_buffer('axes', axes)
        self.project = nn.Linear(DIM * (1 + len(DETAIL_BLOCKS)), WIDTH)
        self.edges = nn.Linear(8, WIDTH)
        self.locals = nn.ModuleList(Local() for _ in range(3))
        self.gathers = nn.ModuleList(Gather() for _ in range(2))
        self.predict = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 5))

    def forward(self, tokens: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes (n, 4) in patches from the image's centre, and the logit (n,) of their IoU with a true box."""
        rows, cols = tokens.shape[:2]
        tokens = (tokens - self.mean) / self.spread
        look = functional.normalize(tokens[..., :DIM] @ self.axes, dim=2)
        padded = functional.pad(look, (0, 0, 1, 1, 1, 1))
        edges = torch.stack([(look * padded[y:y + rows, x:x + cols]).sum(2)
                             for y in range(3) for x in range(3) if (y, x) != (1, 1)], dim=2)
        tokens, look = tokens.flatten(0, 1), look.flatten(0, 1)
        if self.training:  # whole channels drop out, so that no few of them can name a training image
            tokens = tokens * functional.dropout(torch.ones_like(self.mean), 0.25)
        x = self.locals[0](self.project(tokens) + self.edges(4 * edges.flatten(0, 1) - 3), rows, cols)
        for gather, local in zip(self.gathers, self.locals[1:], strict=True):
            x = local(gather(x, look, places), rows, cols)
        shift, size, quality = self.predict(x).split([2, 2, 1], dim=1)
        half = (size + 0.7).clamp(max=4).exp()
        centre = places + shift * half
        return torch.cat([centre - half, centre + half], dim=1), quality[:, 0] - 2
