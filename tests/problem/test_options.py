import hcjax
from hcjax._src.run import problems


def test_a_new_default_holds_whatever_the_order_of_the_bases():
    class Patient(hcjax.Settings):
        patience = 9

    class Wide(hcjax.Settings):
        lanes: int = hcjax.option(2, "How many.")

    for bases in ((Patient, Wide), (Wide, Patient)):
        both = type("Both", bases, {})()
        assert (both.patience, both.lanes) == (9, 2)
    assert Wide().patience == 5


def test_decoders_train_to_the_end_of_their_schedule():
    for task in ("parse", "entity_relation", "matching", "transduce"):
        s = problems.settings_of(task)
        assert (s.patience, s.ranker_epochs, s.ranker_learning_rate) == (0, 4, 0.05)
