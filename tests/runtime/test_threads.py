"""The bounded queue that every stream of bands goes through."""

import threading
from itertools import count, islice

import pytest

from poolconv.runtime.threads import ordered_map, shared_map

PATIENCE = 30
either_caller = pytest.mark.parametrize("caller_works", [True, False])


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        thread.join(PATIENCE)
        assert not thread.is_alive()


@either_caller
@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("length", [0, 1, 500])
def test_outcomes_come_in_order(length, threads, caller_works):
    outcomes = ordered_map(str, range(length), threads, caller_works=caller_works)
    assert list(outcomes) == shared_map(str, range(length), threads) == [*map(str, range(length))]


@either_caller
def test_threads_run_only_so_far_ahead_and_stop_with_the_caller(caller_works):
    items = count()
    outcomes = ordered_map(str, items, threads=3, lead=2, caller_works=caller_works)
    assert list(islice(outcomes, 50))[-1] == "49"
    outcomes.close()
    assert next(items) <= 50 + 3 * 2


@either_caller
@pytest.mark.parametrize("in_work", [True, False])
def test_an_error_comes_after_the_outcomes_before_it(in_work, caller_works):
    def share(number):
        return 1 / (40 - number)

    work, items = (share, count()) if in_work else (float, map(share, count()))
    outcomes = ordered_map(work, items, 4, caller_works=caller_works)
    assert list(islice(outcomes, 40)) == [*map(share, range(40))]
    with pytest.raises(ZeroDivisionError):
        next(outcomes)


def test_the_caller_is_one_of_the_threads():
    meeting = threading.Barrier(3, timeout=PATIENCE)

    def work(_):
        meeting.wait()
        return threading.current_thread()

    assert threading.current_thread() in shared_map(work, range(3), 3)


def test_a_stalled_item_holds_back_no_outcome_from_an_idle_caller():
    answered = threading.Event()

    def items():
        yield "question"
        yield answered.wait(PATIENCE)

    outcomes = ordered_map(str, items(), 2, caller_works=False)
    assert next(outcomes) == "question"
    answered.set()
    assert list(outcomes) == ["True"]


def test_ctrl_c_does_not_wait_for_a_slow_helper():
    caller, busy, released = threading.current_thread(), threading.Event(), threading.Event()
    finished = []

    def work(_):
        if threading.current_thread() is not caller:
            busy.set()
            finished.append(released.wait(PATIENCE))
        elif busy.wait(PATIENCE):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shared_map(work, range(9), 2)
    assert not finished
    released.set()
