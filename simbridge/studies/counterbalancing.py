"""Counterbalanced orders of conditions."""


def compute_williams_order(condition_count: int, participant_number: int) -> list[int]:
    """Return the condition indices, from 0, in the order for `participant_number`, from 1.

    In a Williams design (a balanced Latin square), each block of participants has every condition equally
    often in every position, and equally often directly after every other condition.
    """
    first_row = [(index + 1) // 2 if index % 2 else -(index // 2) for index in range(condition_count)]
    row_index = (participant_number - 1) % compute_block_size(condition_count)
    order = [(offset + row_index) % condition_count for offset in first_row]
    return order if row_index < condition_count else order[::-1]


def compute_block_size(condition_count: int) -> int:
    """Return the size of a balanced block. An odd `condition_count` also needs reversed orders."""
    return condition_count if condition_count % 2 == 0 or condition_count == 1 else 2 * condition_count
