"""From what a user has, be it markers, a goal or a motion that does not fit, to a reference that does."""
