"""The table of cleaning rules. They run in this order."""

from transforms.cleaning.rules.base import Rule
from transforms.core.registry import Registry

RULES: Registry[type[Rule]] = Registry(
    "cleaning rule",
    {
        "noise": "transforms.cleaning.rules.noise:NoiseRule",
        "length": "transforms.cleaning.rules.length:LengthRule",
        "untranslated": "transforms.cleaning.rules.untranslated:UntranslatedRule",
        "unknown_share": "transforms.cleaning.rules.unknown_share:UnknownShareRule",
        "language": "transforms.cleaning.rules.language:LanguageRule",
        "user_filters": "transforms.cleaning.rules.user_filters:UserFilterRule",
    },
)
