import numpy as np

from streamdrift.engine.judge.inbox import Cursor, Inbox
from streamdrift.times import HOUR, NO_TIME
from streamdrift.windows.labels import Labels


def test_of_the_labels_that_were_taken_only_bare_ones_wait_for_their_events():
    """Else a day's labels would count against the limit on those that are ahead of event time."""
    ids, nameless = np.arange(1, 5, dtype=np.uint64), np.zeros(4, np.uint64)
    times = np.array([0, NO_TIME, 0, NO_TIME])
    inbox = Inbox({}, 0)
    inbox.add(Labels(ids, nameless, nameless, np.ones(4, np.int8), np.arange(4), times, np.zeros(4, np.int16)))
    inbox.forget([Cursor()])
    taken, cursor = inbox.take(1, Cursor(), HOUR, ids[:0])
    assert len(taken) == len(inbox) == 4
    inbox.forget([cursor])
    assert len(inbox) == 2
    assert inbox.take(1, cursor, 2 * HOUR, ids)[0].id.tolist() == [2, 4]
