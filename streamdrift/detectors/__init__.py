"""Label-free drift detectors. Each measures one statistic, knows nothing of thresholds, and works on its own."""

from streamdrift.detectors.domain_classifier import DomainClassifier
from streamdrift.detectors.histogram import Histogram
from streamdrift.detectors.margin_density import MarginDensity
from streamdrift.detectors.score_kl import ScoreKL

__all__ = ["DomainClassifier", "Histogram", "MarginDensity", "ScoreKL"]
