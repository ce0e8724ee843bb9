import threading

import pytest

from limereport.workers import Workers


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
