import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from hf_reprlearn.ops import lanes
from hf_reprlearn.ops.lanes import map_in_lanes

pytestmark = pytest.mark.skipif(not lanes._thread_setters(), reason="needs a torch with OpenMP")


def with_threads(count, function, *arguments):
    with ThreadPoolExecutor(1, initializer=lanes._use_threads, initargs=[count]) as caller:
        return caller.submit(lambda: (function(*arguments), torch.get_num_threads())).result()


def test_two_lanes_share_the_threads_and_leave_them_as_they_were():
    def in_new_thread():
        with ThreadPoolExecutor(1) as other:
            return other.submit(torch.get_num_threads).result()

    before, together = (torch.get_num_threads(), in_new_thread()), threading.Barrier(2, timeout=60)

    def job(item):
        together.wait()
        return -item, torch.get_num_threads()

    results, after = with_threads(5, map_in_lanes, job, range(6), [1, 2, 3, 3, 2, 1])
    assert [value for value, _ in results] == [0, -1, -2, -3, -4, -5]
    assert {threads for _, threads in results} == {2, 3} and after == 5
    assert (torch.get_num_threads(), in_new_thread()) == before


@pytest.mark.parametrize(("threads", "costs"), [(1, [1] * 6), (4, [5, 1, 1, 1]), (4, [])])
def test_uneven_work_keeps_all_threads(threads, costs):
    results, _ = with_threads(threads, map_in_lanes, lambda _: torch.get_num_threads(), costs, costs)
    assert results == [threads] * len(costs)


def test_an_error_in_a_lane_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        with_threads(2, map_in_lanes, lambda item: 1 / item, [1, 0, 2, 3], [1] * 4)
