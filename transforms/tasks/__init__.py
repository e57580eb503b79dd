"""Tasks: each file declares its features and how ids become them."""
