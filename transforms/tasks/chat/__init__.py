"""The task chat: conversations in a model's own template, with a loss on the assistant's turns alone."""
