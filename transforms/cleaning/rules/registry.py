"""The table of cleaning rules. They run in this order, in which the costly ones come last."""

from transforms.cleaning.rules.base import Rule
from transforms.core.registry import Registry

RULES: Registry[type[Rule]] = Registry(
    "cleaning rule",
    {
        "score_fields": "transforms.cleaning.rules.scores:ScoreFieldRule",
        "noise": "transforms.cleaning.rules.noise:NoiseRule",
        "length": "transforms.cleaning.rules.length:LengthRule",
        "untranslated": "transforms.cleaning.rules.untranslated:UntranslatedRule",
        "unknown_share": "transforms.cleaning.rules.unknown_share:UnknownShareRule",
        "language": "transforms.cleaning.rules.language:LanguageRule",
        "benchmarks": "transforms.cleaning.rules.benchmarks:BenchmarkRule",
        "misaligned": "transforms.cleaning.rules.scores:MisalignedRule",
        "user_filters": "transforms.cleaning.rules.user_filters:UserFilterRule",
        "user_scores": "transforms.cleaning.rules.scores:UserScoreRule",
    },
)
