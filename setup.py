import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
VERSION = re.findall(r'__version__ = "(.+)"', (HERE / "beam_pipeline" / "__init__.py").read_text())[0]

setup(
    name="beam-pipeline",
    version=VERSION,
    description="Raw text to exact, reproducible TFRecord training data, on Apache Beam",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=["beam_pipeline*", "transforms*"]),
    package_data={
        "beam_pipeline": ["py.typed"],
        "beam_pipeline.report": ["*.html", "*.css"],
        "beam_pipeline.sample": ["*.en", "*.cs"],
        "transforms": ["py.typed", "*.json"],
    },
    entry_points={"console_scripts": ["beam-pipeline = beam_pipeline.main:run_as_program"]},
    install_requires=[
        "apache-beam>=2.77,<3",
        "ijson>=3.3",
        "jinja2>=3.1",
        "keras>=3.15,<3.16",  # 3.16 breaks `import keras_nlp`
        "keras-nlp>=0.32",
        "numba>=0.68",
        "numpy>=2",
        "pyarrow>=20",
        "pyyaml>=6",
        "rensa>=0.5,<0.6",  # stored state holds its hashes
        "sentencepiece>=0.2.1",
        "tensorflow>=2.21",
        "tensorflow-text>=2.21",
        "tensorflow-transform>=1.21",
        "tokenizers>=1,<2",
        "tqdm>=4.66",
    ],
    extras_require={
        "s3": ["apache-beam[aws]"],
        "torch": ["torch>=2.4"],
        "language": ["py3langid>=0.4"],
        "gcs": ["apache-beam[gcp]"],
        "test": [
            "apache-beam[aws,gcp]",
            "datasets",
            "gensim",
            "grain",
            "hypothesis",
            "mmh3",
            "playwright",
            "psutil",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "py3langid",
            "tensorflow-datasets",
            "importlib-resources",  # which it needs and does not ask for
        ],
        "lint": ["mypy", "ruff", "types-PyYAML"],
    },
)
