"""The box head. From frozen tokens, each quarter of a patch guesses the box of the thing that it lies on; a second
stage then looks at the best hundred guesses as wholes, corrects them and says how good they are.

Boxes are in patches from the image's centre. b is the batch, n the patches, and k the second stage's boxes.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from novelty_perception.models.dinov2_graph import DETAIL_BLOCKS, DIM

WIDTH, KEY, LOOK = 128, 32, 45
_FINE = 16  # channels of a quarter patch, for the second stage
_SHORTLIST, _PROPOSALS = 256, 100
_SAME_BOX = 0.6
_SAMPLES = (-1.25, -0.75, -0.25, 0.25, 0.75, 1.25)  # where a box is read, in half sides from its centre


class Prediction(NamedTuple):
    guesses: Tensor  # (b, 4 n, 4), in the reading order of the quarters
    guess_logits: Tensor  # (b, 4 n)
    proposals: Tensor  # (b, k, 4), before their correction
    boxes: Tensor  # (b, k, 4)
    logits: Tensor  # (b, k)


class Exact(nn.Linear):
    """A layer that stays in float32 under autocast: positions need more than bfloat16's eight bits."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast('cpu', enabled=False):
            return super().forward(x.float())


def mlp(inputs: int, hidden: int, outputs: int, last: type[nn.Linear] = nn.Linear) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, hidden), nn.ReLU(), last(hidden, outputs))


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
        """x (b, n, WIDTH); look (b, n, LOOK), unit vectors; places (b, n, 2)."""
        query, key, value, closeness, likeness = self.query_key_value(self.norm(x)).float().split([KEY] * 3 + [1, 1], 2)
        closeness, likeness = (closeness - 3).clamp(-8, 1), 8 * functional.softplus(likeness + 1)
        squares, pull = places * places, closeness.exp()
        # -pull * distance**2 is written as part of the dot product, which keeps this to one attention.
        query = torch.cat([query * KEY**-0.5, likeness * look, 2 * pull * places, -pull], dim=2)
        key = torch.cat([key, look, places, squares.sum(2, keepdim=True)], dim=2)
        with torch.autocast('cpu', enabled=False):
            mixed = torch.softmax(query @ key.transpose(1, 2), dim=2) @ torch.cat([value, places, squares], dim=2)
        value, mean, mean_square = mixed.split([KEY, 2, 2], dim=2)
        offset, spread = mean - places, ((mean_square - mean * mean).clamp(min=0) + 0.1).sqrt()
        return x + self.out(torch.cat([value, offset / 3, offset / spread, spread.log(), closeness / 3], dim=2))


class Local(nn.Module):
    """Each patch looks at its eight neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 48))
        self.conv = nn.Conv2d(48, 48, 3, padding=1)
        self.widen = nn.Sequential(nn.ReLU(), nn.Linear(48, WIDTH))
        self.mix = mlp(WIDTH, 2 * WIDTH, WIDTH)

    def forward(self, x: Tensor, rows: int, cols: int) -> Tensor:
        grid = self.conv(self.narrow(x).reshape(-1, rows, cols, 48).permute(0, 3, 1, 2))
        x = x + self.widen(grid.permute(0, 2, 3, 1).flatten(1, 2))
        return x + self.mix(x)


class Refine(nn.Module):
    """Each box is read on a grid that reaches past its sides, and compared with the boxes around and within it."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * _FINE))
        self.outline = nn.Linear(len(_SAMPLES)**2 * _FINE, WIDTH)
        self.content = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH))
        self.cues = nn.Linear(14, WIDTH)
        self.mix = mlp(WIDTH, 2 * WIDTH, WIDTH)
        self.query_key_value = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * KEY))
        self.out = nn.Linear(3 * (KEY + 4), WIDTH)
        self.predict = mlp(WIDTH, 2 * WIDTH, 5, Exact)

    def forward(self, x: Tensor, boxes: Tensor, voters: Tensor, cues: Tensor, rows: int,
                cols: int) -> tuple[Tensor, Tensor]:
        """`voters` (b, k, n) weighs the patches that guessed each box; `cues` (b, k, 2) say how sure they were."""
        centre, half = (boxes[..., :2] + boxes[..., 2:]) / 2, ((boxes[..., 2:] - boxes[..., :2]) / 2).clamp(min=0.1)
        fine = self.fine(x).reshape(-1, rows, cols, 2, 2 * _FINE).transpose(2, 3)
        fine = fine.reshape(-1, 2 * rows, 2 * cols * _FINE)
        across, down = (_sampling(centre[..., axis], half[..., axis], size) for axis, size in enumerate((cols, rows)))
        strips = (down.flatten(1, 2) @ fine).reshape(-1, len(_SAMPLES), 2 * cols, _FINE)
        outline = (across.flatten(0, 1)[:, None] @ strips).reshape(-1, _PROPOSALS, len(_SAMPLES)**2 * _FINE)
        on_image = torch.cat([across.sum(3)[..., ::5], down.sum(3)[..., ::5]], dim=2)
        shared, area = intersections(boxes, boxes), 4 * half[..., :1] * half[..., 1:]
        within, around = shared / area, shared / area.transpose(1, 2)
        others = 1 - torch.eye(_PROPOSALS)
        relations = [others * one for one in (within**3 * (1 - around), around**3 * (1 - within), within * around)]
        sureness = cues[..., :1].transpose(1, 2).sigmoid()
        rivals = [reduce(one * sureness, 2)[..., None] for one in relations for reduce in (torch.amax, torch.sum)]
        cues = torch.cat([cues / 2, half.log(), on_image, *map(torch.log1p, rivals)], dim=2)
        y = self.outline(outline) + self.content(voters @ x) + self.cues(cues)
        y = y + self.mix(y)
        query, key, value = self.query_key_value(y).split(KEY, dim=2)
        affinity = (query @ key.transpose(1, 2) * KEY**-0.5).sigmoid() * sureness
        messages = []
        for relation in relations:
            weights = relation * affinity
            weights = weights / (weights.sum(2, keepdim=True) + 0.1)
            with torch.autocast('cpu', enabled=False):
                gap = (weights @ boxes - weights.sum(2, keepdim=True) * boxes) / half.repeat(1, 1, 2)
            messages += [weights @ value, gap.tanh()]
        shift, logits = self.predict(y + self.out(torch.cat(messages, dim=2))).split([4, 1], dim=2)
        return boxes + 0.3 * shift * half.repeat(1, 1, 2), logits[..., 0] - 1


class BoxHead(nn.Module):
    def __init__(self, axes: Tensor) -> None:
        """`axes` (384, LOOK) are the main directions of the last block's standardised tokens."""
        super().__init__()
        self.register_buffer('axes', axes)
        self.project = nn.Linear(DIM * (1 + len(DETAIL_BLOCKS)), WIDTH)
        self.edges = nn.Linear(8, WIDTH)
        self.locals = nn.ModuleList(Local() for _ in range(4))
        self.gathers = nn.ModuleList(Gather() for _ in range(2))
        self.guess = mlp(WIDTH, 2 * WIDTH, 4 * 5, Exact)
        self.refine = Refine()

    def forward(self, tokens: Tensor) -> Prediction:
        """`tokens` (b, rows, cols, 1152) are standardised."""
        batch, rows, cols = tokens.shape[:3]
        look = functional.normalize((tokens[..., :DIM] @ self.axes).float(), dim=3)
        edges = torch.stack([(look * other).sum(3) for other in _neighbours(look)], dim=3).flatten(1, 2)
        if self.training:  # whole channels drop out, so that no few of them can name a training image
            tokens = tokens * functional.dropout(torch.ones_like(tokens[:, :1, :1]), 0.1)
        x = self.locals[0](self.project(tokens.flatten(1, 2)) + self.edges(4 * edges - 3), rows, cols)
        for gather, local in zip(self.gathers, self.locals[1:3], strict=True):
            x = local(gather(x, look.flatten(1, 2), places(rows, cols, 1).expand(batch, -1, -1)), rows, cols)
        x = self.locals[3](x, rows, cols)
        quarters = self.guess(x).reshape(-1, rows, cols, 2, 10).transpose(2, 3).reshape(batch, -1, 5)
        shift, size, logits = quarters.split([2, 2, 1], dim=2)
        half = (size + 0.5).clamp(-3, 4).exp()
        centre = places(rows, cols, 2) + shift * half
        guesses, logits = torch.cat([centre - half, centre + half], dim=2), logits[..., 0] - 2
        with torch.no_grad(), torch.autocast('cpu', enabled=False):
            proposals, voters, cues = _elected(guesses, logits, rows, cols)
        return Prediction(guesses, logits, proposals, *self.refine(x, proposals, voters, cues, rows, cols))


def places(rows: int, cols: int, split: int) -> Tensor:
    """x, y of the centres of the cells, in reading order, when each patch is cut into `split` by `split`."""
    y, x = torch.meshgrid(_centres(rows, split), _centres(cols, split), indexing='ij')
    return torch.stack([x, y], dim=2).reshape(-1, 2)


def intersections(first: Tensor, second: Tensor) -> Tensor:
    """Shared areas (..., p, q) of boxes (..., p, 4) and (..., q, 4)."""
    return _shared(first.split(1, dim=-1), second.transpose(-1, -2).contiguous().split(1, dim=-2))


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of every pair, as `intersections`."""
    return _iou(first.split(1, dim=-1), second.transpose(-1, -2).contiguous().split(1, dim=-2))


def _shared(a: tuple[Tensor, ...], b: tuple[Tensor, ...]) -> Tensor:
    return ((torch.minimum(a[2], b[2]) - torch.maximum(a[0], b[0])).relu()
            * (torch.minimum(a[3], b[3]) - torch.maximum(a[1], b[1])).relu())


def _iou(a: tuple[Tensor, ...], b: tuple[Tensor, ...]) -> Tensor:
    shared = _shared(a, b)
    return shared / (((a[2] - a[0]) * (a[3] - a[1])).abs() + 1e-6 + ((b[2] - b[0]) * (b[3] - b[1])).abs() - shared)


def _centres(patches: int, split: int) -> Tensor:
    return (torch.arange(patches * split).float() + 0.5) / split - patches / 2


def _neighbours(grid: Tensor) -> list[Tensor]:
    """A grid (b, rows, cols, c) moved by one cell in each of the eight directions."""
    padded, steps = functional.pad(grid, (0, 0, 1, 1, 1, 1)), (slice(0, -2), slice(1, -1), slice(2, None))
    return [padded[:, steps[y], steps[x]] for y in range(3) for x in range(3) if (y, x) != (1, 1)]


def _sampling(centre: Tensor, half: Tensor, patches: int) -> Tensor:
    """Along one axis, the weights (b, k, samples, 2 * patches) that average the quarters around each sample."""
    at = centre[..., None] + half[..., None] * torch.tensor(_SAMPLES)
    reach = (half / 2).clamp(min=0.5)[..., None, None]
    return (1 - (_centres(patches, 2) - at[..., None]).abs() / reach).relu() / (2 * reach)


def _elected(guesses: Tensor, logits: Tensor, rows: int, cols: int) -> tuple[Tensor, Tensor, Tensor]:
    """The best different boxes, each the mean of the guesses that agree with it; their voters; and their cues."""
    def picked(values: Tensor, indices: Tensor) -> Tensor:
        return values.gather(1, indices[..., None].expand(-1, -1, values.shape[2]))

    limit = places(rows, cols, 2)[-1].repeat(2) + 0.25
    guesses, scores = torch.maximum(torch.minimum(guesses, limit), -limit), logits.sigmoid()
    table = torch.cat([guesses, scores[..., None]], dim=2)
    # A large thing is guessed hundreds of times. Leaving out what a neighbour guessed better makes room for the rest.
    grid = table.reshape(-1, 2 * rows, 2 * cols, 5)
    own, other = grid[:, None].unbind(4), torch.stack(_neighbours(grid), dim=1).unbind(4)
    beaten = (_iou(own, other) * (other[4] > own[4])).amax(1).flatten(1) > _SAME_BOX
    standing = functional.pad(scores * ~beaten, (0, _SHORTLIST))  # a tiny image has fewer guesses than the list
    standing, order = standing.topk(_SHORTLIST)
    listed = picked(table, order % scores.shape[1])
    repeated = (iou(listed[..., :4], listed[..., :4]) * torch.ones(_SHORTLIST, _SHORTLIST).tril(-1)).amax(2) > _SAME_BOX
    chosen = picked(listed, (standing * ~repeated).topk(_PROPOSALS)[1])
    votes = (iou(chosen[..., :4], guesses) - _SAME_BOX).relu() * (scores * scores + 1e-6)[:, None]
    total = votes.sum(2, keepdim=True) + 1e-12
    boxes = votes @ guesses / total
    pairs = votes.reshape(-1, rows, 2, 2 * cols).sum(2)
    voters = (pairs[..., ::2] + pairs[..., 1::2]).reshape(-1, _PROPOSALS, rows * cols) / total
    area = (boxes[..., 2:3] - boxes[..., :1]) * (boxes[..., 3:] - boxes[..., 1:2])
    cues = torch.cat([chosen[..., 4:].clamp(1e-4, 0.9999).logit(), (total / (area + 0.25) + 1e-4).log() / 2 + 1], dim=2)
    return boxes, voters, cues
