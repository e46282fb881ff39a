"""The templates that report.html and the live page share."""

import msgspec
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from streamdrift import __version__
from streamdrift.backtest.result import unlabelled
from streamdrift.drift.blame.words import percent
from streamdrift.incidents import sensitivity_wording
from streamdrift.incidents.wording import slice_words, subject
from streamdrift.outputs.operations import Applied
from streamdrift.report import charts, monthly, words
from streamdrift.times import instant, spoken
from streamdrift.words import count


def environment(*packages: str) -> Environment:
    """With the templates in the `assets` folder of this package, and of these."""
    loader = ChoiceLoader([PackageLoader(package, "assets") for package in (*packages, "streamdrift.report")])
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    templates.globals.update(
        charts=charts,
        words=words,
        monthly=monthly,
        sensitivity_wording=sensitivity_wording,
        release=__version__,
    )
    templates.filters.update(
        spoken=spoken,
        instant=instant,
        subject=subject,
        percent=percent,
        sliced=slice_words,
        figure=words.figure,
        share=words.share,
        whole=words.whole,
        lasting=words.lasting,
        counted=count,
        grouped="{:,}".format,
    )
    templates.tests["command"] = lambda entry: isinstance(entry, Applied)
    templates.tests["unlabelled"] = unlabelled
    return templates
