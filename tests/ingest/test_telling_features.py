"""A field is a feature or is left out, whatever the size of the sample that is looked at."""

import numpy as np
import pytest

from streamdrift.ingest.kinds import not_features
from streamdrift.ingest.table import Table


def texts(pattern, numbers):
    return [pattern.format(number) for number in numbers.tolist()]


@pytest.mark.parametrize("size", [300, 2000, 4000, 40_000])
def test_the_answer_does_not_depend_on_the_size_of_the_sample(size):
    rng = np.random.default_rng(size)
    zipf, unique = rng.zipf(1.15, size) % 20_000, rng.permutation(size)
    features = {
        "income": rng.normal(55_000, 15_000, size).round(),
        "salary": rng.integers(20_000, 120_000, size),
        "house_price": rng.normal(900_000, 200_000, size).round(),
        "credit_limit": rng.choice([0, 500_000, 1_000_000, 2_000_000], size),
        "merchant": texts("m{}", zipf),
        "merchant_id": texts("m{}", zipf),
        "shop": texts("The {} Shop", zipf),
    }
    others = {
        "reference": texts("r{}", unique),
        "order": rng.integers(10**6, 10**7, size),
        "buyer": [name if number % 3 else "guest" for number, name in enumerate(texts("b{}", unique))],
        "customer_id": texts("c{}", zipf),
        "last_name": texts("Smith{}", zipf),
        "contact": texts("p{}@example.com", zipf),
        "pan": texts("4111-1111-111{:05}", zipf),
        "number": 4 * 10**15 + zipf,
    }
    assert not_features(Table.of(features | others, size), np.arange(size)).keys() == others.keys()
