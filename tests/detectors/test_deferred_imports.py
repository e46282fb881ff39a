"""A forest does not need scipy's statistics, and river's other parts still get them."""

import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from streamdrift.detectors import DomainClassifier

rng = np.random.default_rng(0)
assert DomainClassifier({"a": rng.normal(0, 1, 500)}).measure({"a": rng.normal(3, 1, 500)}).auc > 0.9
assert "river" in sys.modules and not {"scipy.stats", "scipy.integrate"} & sys.modules.keys()

from river import metrics, proba, tree

auc, normal = metrics.ROCAUC(), proba.MultivariateGaussian(seed=0)
for x, y in rng.normal(size=(500, 2)).tolist():
    auc.update(x > 0, float(x > 0))
    normal.update({"x": x, "y": y})
assert auc.get() == 1
assert abs(normal.cdf({"x": 0, "y": 0}) - 0.25) < 0.05
assert abs(tree.stochastic_gradient_tree.f_dist.cdf(1, 5, 5) - 0.5) < 1e-9

import scipy.stats

assert isinstance(scipy.stats.f, scipy.stats.rv_continuous)
"""


def test_what_was_put_off_is_imported_when_it_is_used():
    ran = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (0, "")
