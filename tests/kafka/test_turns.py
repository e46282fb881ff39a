"""The stages compute in turn, and neither waits for the other without end."""

from threading import Event, Thread

from streamdrift.kafka.runtime import turns


def test_a_stage_waits_for_its_turn_but_goes_on_beside_a_long_one(monkeypatch):
    def begun_beside(patience, wait):
        monkeypatch.setattr(turns, "_PATIENCE_SECONDS", patience)
        other = Thread(target=turns.in_turn()((begun := Event()).set))
        with turns.in_turn():
            other.start()
            beside = begun.wait(wait)
        other.join()
        assert begun.is_set()
        return beside

    assert not begun_beside(patience=60, wait=0.1)
    assert begun_beside(patience=0.01, wait=60)
