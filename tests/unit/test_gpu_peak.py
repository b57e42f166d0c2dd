"""Ballast, which stands in for a reset of the peak where a framework has none."""

from envmatrix.probe.gpu_peak import AllocatorState, Ballast


class Allocator:
    """It holds 100 bytes of weights, and rounds every request up to tens."""

    def __init__(self, *, peak, limit):
        self.state = AllocatorState(current=100, peak=peak, limit=limit)

    def allocate(self, size):
        current = self.state.current + -(-size // 10) * 10
        self.state = self.state._replace(current=current, peak=max(current, self.state.peak))


def peak_after_a_step(allocator):
    ballast = Ballast(lambda: allocator.state, allocator.allocate)
    ballast.take_on()
    allocator.allocate(50)
    return allocator.state.peak - ballast.size


def test_a_peak_from_before_the_ballast_is_forgotten():
    assert peak_after_a_step(Allocator(peak=903, limit=10_000)) == 150


def test_no_ballast_is_taken_that_might_leave_a_step_no_room():
    allocator = Allocator(peak=903, limit=2000)
    assert peak_after_a_step(allocator) == 903
    assert allocator.state.current == 150
