"""Beam's --setup_file needs this file. The project is described in pyproject.toml."""

from setuptools import setup

setup()
