"""The one chooser of fields. A format gives an `Outline`, and `choice.choose_fields` says where each side is."""
