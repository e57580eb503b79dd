"""Sentence pairs for an encoder and a decoder."""

from collections.abc import Mapping
from typing import Any, ClassVar

from transforms.core.flags import Flag
from transforms.core.row_type import Kind, RowType
from transforms.tasks.base import Task
from transforms.tasks.framing import source_framing, target_framing, typed_template
from transforms.tasks.layouts.decoder import encoder_decoder_layouts
from transforms.tasks.lines import text_layout
from transforms.tokenizers.base import Tokenizer


class Translation(Task):
    """Each keyword is the flag of that name."""

    name = "translation"
    fields = RowType(source=Kind.TEXT, target=Kind.TRANSLATION)
    layouts: ClassVar = encoder_decoder_layouts("source", "target") | {"text": text_layout(fields)}
    defaults: ClassVar = {"sequence_length": 64, "overlong": "drop_train"}
    flags: ClassVar = {
        "end_source": Flag(False, "Put the end token after the source too, if the model's template does not.")
    }
    shared_flags = ("pack", "layout", "source", "target", "source_vocab", "target_vocab")
    can_serve = True

    def __init__(
        self,
        tokenizers: Mapping[str, Tokenizer],
        *,
        sequence_length: int = 64,
        overlong: str = "truncate",
        pack: bool = False,
        layout: str = "keras",
        end_source: bool = False,
        special_tokens: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        settings |= {"sequence_length": sequence_length, "overlong": overlong, "special_tokens": special_tokens}
        super().__init__(pack=pack, layout=layout, **settings)
        self.stated["end_source"] = end_source
        source, source_ids = source_framing(tokenizers["source"], self.layout, self.special_tokens, ends=end_source)
        target, target_ids = target_framing(tokenizers["target"], self.layout, self.special_tokens)
        self.templates = {"source": source, "target": target}
        self.special_ids = {"source": source_ids, "target": target_ids}
        if self.layout.pads:
            self.typed_templates = {"source": typed_template(tokenizers["source"], source)}
            self.leading_ids = {"source": source.before}
        self.require_room(min(self.limits().values()) > 0)
