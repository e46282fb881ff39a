"""Fields that the reference did not have."""

import numpy as np

from streamdrift.baseline.features import FeatureReference
from streamdrift.ingest.kinds import not_features
from streamdrift.windows.sample import Sample

_LEAST_SHARE, _FEWEST = 0.01, 5  # of the sampled events; a field in fewer is more likely a stray key than a feature


def new_fields(sample: Sample, reference: FeatureReference, listed: bool) -> dict[str, float]:
    """The share of events that have each. `listed` says that the user chose the features."""
    table, known = sample.features, {name.casefold() for name in (*reference.ranks.names, *reference.left_out)}
    names = [name for name in table.names if name.casefold() not in known]
    if not names:
        return {}
    present = (~np.isnan(table.select(names, names))).sum(axis=0).reshape(2, -1).sum(axis=0)
    common = {
        name: count / len(table)
        for name, count in zip(names, present.tolist(), strict=True)
        if count >= max(_LEAST_SHARE * len(table), _FEWEST)
    }
    left_out = not_features(table, sample.time) if common and not listed else {}
    return {name: share for name, share in common.items() if name not in left_out}
