"""The table of input formats. A new format is a file in formats/, built on `base.Format`, and a line here."""

from typing import Any

from transforms.core.registry import Registry

FORMATS: Registry[Any] = Registry(
    "input format",
    {
        "text": "transforms.readers.formats.text:PlainText",
        "document": "transforms.readers.formats.text:Document",
        "tsv": "transforms.readers.formats.tsv:Tsv",
        "quoted_tsv": "transforms.readers.formats.tsv:QuotedTsv",
        "csv": "transforms.readers.formats.csv:Csv",
        "jsonl": "transforms.readers.formats.jsonl:JsonLines",
        "json": "transforms.readers.formats.json:Json",
        "tmx": "transforms.readers.formats.tmx:Tmx",
        "xliff": "transforms.readers.formats.xliff:Xliff",
        "po": "transforms.readers.formats.po:Po",
        "wmt_xml": "transforms.readers.formats.wmt:WmtXml",
        "wmt_sgm": "transforms.readers.formats.segments:WmtSgm",
        "iwslt_xml": "transforms.readers.formats.segments:IwsltXml",
        "parquet": "transforms.readers.formats.parquet:Parquet",
        "arrow": "transforms.readers.formats.arrow:Arrow",
        "npy": "transforms.readers.formats.npy:Npy",
    },
)
