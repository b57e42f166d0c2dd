"""What the processes on the null GPU wrote to STANDIN_LOG."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Use:
    """What one process did. The kernels' names are mangled, as the compiler left them."""

    cards: set[int] = field(default_factory=set)
    kernels: Counter[str] = field(default_factory=Counter)
    most_bytes: int = 0

    def launches(self, part):
        return sum(count for name, count in self.kernels.items() if part in name)


def read_log(path):
    """A Use for each process, in the order in which they first used the GPU."""
    uses = defaultdict(Use)
    for line in path.read_text().splitlines():
        process, card, event, detail = line.split(" ", 3)
        use = uses[process]
        use.cards.add(int(card))
        if event == "launches":
            use.kernels[detail] += 1
        else:
            use.most_bytes = max(use.most_bytes, int(detail))
    return list(uses.values())
