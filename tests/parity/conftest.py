collect_ignore = ["scripts"]  # They run in other environments: see environments.py.
