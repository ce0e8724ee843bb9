import threading
from dataclasses import dataclass

import numpy as np
import pytest

from limereport.common.arrays import blocks
from limereport.execution.workers import Workers


def test_tasks_run_side_by_side_and_come_back_in_order():
    second_is_done = threading.Event()

    def task(factor, item):
        if item == 0:
            assert second_is_done.wait(30)
        second_is_done.set()
        return factor * item

    assert Workers(2).map(task, 10, range(5)) == [0, 10, 20, 30, 40]


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt, SystemExit])
def test_whatever_a_task_raises_reaches_the_caller(failure):
    def task(_, item):
        if item == 2:
            raise failure

    with pytest.raises(failure):
        Workers(2).map(task, None, range(5))


@dataclass
class Halves:
    values: np.ndarray
    name: str = "halves"


@pytest.mark.parametrize("size", [1, 3, 7, 10])
def test_blocks_are_gathered_in_order_and_lose_nothing_to_the_first_ones_type(size):
    def task(_, rows):
        values = np.column_stack([rows, rows / 2])
        return Halves(values.astype(int) if rows.max() == 0 else values)

    gathered = Workers(2).gather(task, None, blocks(np.arange(7), size))
    assert gathered.values.tolist() == [[row, row / 2] for row in range(7)]
    assert gathered.name == "halves"
