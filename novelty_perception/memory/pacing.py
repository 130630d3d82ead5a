"""How many closer looks each frame may have, so that they keep to a rate."""

MOST_CROPS = 4  # in one frame
SECOND_LOOK_COST = 3  # in crops


class LookBudget:
    def __init__(self) -> None:
        self._allowed = float(MOST_CROPS)
        self._at: float | None = None

    def allowed(self, now: float, rate: float) -> int:
        """At a time in seconds, for a rate of looks per second."""
        self._allowed = min(MOST_CROPS, self._allowed + rate * max(0, now - (now if self._at is None else self._at)))
        self._at = now
        return max(0, int(self._allowed))

    def spend(self, looks: int) -> None:
        """A second look may be taken on credit."""
        self._allowed = max(-SECOND_LOOK_COST, self._allowed - looks)
