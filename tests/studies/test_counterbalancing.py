import itertools
from collections import Counter

import pytest

from simbridge.studies.counterbalancing import compute_block_size, compute_williams_order


@pytest.mark.parametrize("condition_count", range(1, 10))
def test_positions_and_carryover_are_balanced_within_block(condition_count):
    size = compute_block_size(condition_count)
    orders = [compute_williams_order(condition_count, number) for number in range(size + 1, 2 * size + 1)]
    assert all(sorted(order) == list(range(condition_count)) for order in orders)
    positions = Counter(pair for order in orders for pair in enumerate(order))
    assert len(positions) == condition_count**2 and len(set(positions.values())) == 1
    transitions = Counter(pair for order in orders for pair in itertools.pairwise(order))
    assert len(transitions) == condition_count * (condition_count - 1) and len(set(transitions.values())) <= 1
