"""The two ways in which rtctl says no."""


class InputError(Exception):
    """Bad input, refused before anything moved. The message names the file, the place and the cause."""


class RunError(Exception):
    """A fault or a failed check ended the work. Finished trials are kept."""
