"""The DoFns and PTransforms: thin coats on the rest of the package."""
