"""The rows that benchmarks yield, each with its target."""

from dataclasses import dataclass

LAYOUT = "  {:<38}{:>13}{:>13}{:>9}  {:<19} {}"
HEADING = LAYOUT.format("", "wisprof", "perf", "ratio", "target", "").rstrip()


@dataclass(frozen=True)
class Row:
    """Give one target or none. The ratio is perf's figure over wisprof's, for costs only."""

    name: str
    wisprof: float
    perf: float | None
    unit: str
    times_less: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    is_cost: bool = True
    decimals: int = 1

    @property
    def met(self) -> bool:
        return self._judge()[1]

    def _judge(self) -> tuple[str, bool]:
        if self.times_less is not None:
            return f"{self.times_less:g}x less", self.wisprof * self.times_less <= (self.perf or 0)
        if self.at_most is not None:
            return f"at most {self.at_most:g} {self.unit}", self.wisprof <= self.at_most
        if self.at_least is not None:
            return f"at least {self.at_least:g} {self.unit}", self.wisprof >= self.at_least
        return "", True

    def __str__(self) -> str:
        target, met = self._judge()
        figures = (
            "" if figure is None else f"{figure:,.{self.decimals}f} {self.unit}" for figure in (self.wisprof, self.perf)
        )
        ratio = f"{self.perf / self.wisprof:,.1f}x" if self.is_cost and self.wisprof and self.perf else ""
        return LAYOUT.format(self.name, *figures, ratio, target, target and ("met" if met else "MISSED")).rstrip()
